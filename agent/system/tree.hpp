#pragma once

#include <cstdint>

#include "shared/base/files.hpp"

// For folders that users' code can write, even meanwhile. No link is followed.

namespace fleet {

struct TreeSize {
  /// On disk, and a block at least for each entry.
  std::int64_t bytes = 0;
  /// When a file in it was last read or written, in seconds since 1970.
  std::int64_t last_use = 0;
  /// Part of it lies too deep to be counted.
  bool is_too_deep = false;
};

/// Of a file or a folder. Throws Stopped.
TreeSize measure_tree(const fs::path& path, const std::stop_token& stop = {});
/// The same, but it unlocks folders that would hide something, and stops counting past `enough` bytes.
TreeSize measure_untrusted_tree(const fs::path& path, std::int64_t enough, const std::stop_token& stop = {});
/// However deep, and whatever its permissions. Throws if something is left.
void remove_tree(const fs::path& path);
/// Removes the files that take `least_bytes` or more, and were changed at or after `since`, in seconds since 1970.
void remove_new_files(const fs::path& folder, std::int64_t since, std::int64_t least_bytes);

}  // namespace fleet
