#pragma once

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// A digest of every file of the snapshot at `root` that compiling `source` with `flags`, in `directory`, could read.
/// It follows each #include whatever condition it stands under, and where a macro names the file, it takes all files.
std::string digest_sources(const fs::path& root, const fs::path& directory, const std::string& source,
                           const Strings& flags);

}  // namespace fleet
