#pragma once

#include "shared/base/files.hpp"

namespace fleet {

/// Unpacks a tar, compressed or not, or a zip into an empty folder. Throws InputError for any other file, for one that
/// would write outside the folder, and for one that holds more than a snapshot may.
void unpack_archive(const fs::path& file, const fs::path& folder);

}  // namespace fleet
