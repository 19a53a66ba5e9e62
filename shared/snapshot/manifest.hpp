#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/json_fwd.hpp"

namespace fleet {

constexpr std::int64_t kMaxFileBytes = std::int64_t{256} << 20U;
constexpr std::int64_t kMaxSnapshotBytes = std::int64_t{8} << 30U;
constexpr std::size_t kMaxSnapshotFiles = 200'000;

struct SnapshotFile {
  std::string path;
  /// The SHA-256 of its content; empty for a link.
  std::string digest;
  std::int64_t size = 0;
  bool executable = false;
  /// A symbolic link's target.
  std::string link;
  FLEET_MEMBERS(path, digest, size, executable, link);
};

/// A source tree by content.
struct Manifest {
  /// Sorted by path.
  std::vector<SnapshotFile> files;

  /// The file that `path` leads to, through any links; null if there is none.
  const SnapshotFile* resolve(const std::string& path) const;
  FLEET_MEMBERS(files);
};
FLEET_DECLARE_JSON(Manifest);

/// Throws InputError unless the files are sorted, within the limits, and cannot be written outside their folder.
void validate(const Manifest& manifest);
/// Its JSON, made without a document in between. The SHA-256 of this is the snapshot's id.
std::string text_of(const Manifest& manifest);
/// The paths at which they differ.
std::set<std::string> find_changed_files(const Manifest& one, const Manifest& other);
/// Whether a link at `path` stays inside the tree, whatever other links it passes through.
bool is_contained_link(const std::string& path, const std::string& target);

/// The SHA-256 that a Git LFS pointer stands for; nothing for any other content.
std::optional<std::string> parse_lfs_pointer(std::string_view content);

}  // namespace fleet
