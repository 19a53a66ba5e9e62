#pragma once

#include "shared/base/files.hpp"
#include "shared/protocol/result.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// The line of the snapshot that a trace blames: a compiler's or a sanitizer's first error, else a traceback's
/// innermost frame. The snapshot lies at `root`, and the code ran in `directory` below that.
std::optional<Location> locate_fault(std::string_view trace, const Manifest& manifest, const fs::path& root,
                                     const fs::path& directory);
/// The same for a line that a tool names by a path of its own.
std::optional<Location> locate_line(const Location& named, const Manifest& manifest, const fs::path& root,
                                    const fs::path& directory);

}  // namespace fleet
