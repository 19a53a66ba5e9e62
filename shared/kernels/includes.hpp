#pragma once

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// A digest of every file but the compiler's own that compiling `source` with `flags`, in `directory`, could read.
/// It follows each #include whatever condition it stands under, and where a macro names the file, it takes all under
/// `root`.
std::string digest_sources(const fs::path& root, const fs::path& directory, const std::string& source,
                           const Strings& flags);

}  // namespace fleet
