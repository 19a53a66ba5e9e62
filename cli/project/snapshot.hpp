#pragma once

#include <map>

#include "cli/project/project.hpp"
#include "shared/http/client.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// A project's files as they are on disk now, uncommitted changes included.
struct LocalSnapshot {
  Manifest manifest;
  fs::path root;
  /// By path, where the content is that a Git LFS pointer stands for.
  std::map<std::string, fs::path> lfs_objects;
  Strings warnings;

  fs::path source_of(const SnapshotFile& file) const;
};

/// Of these files under `root`. Throws InputError for one that cannot be taken as it is.
LocalSnapshot snapshot_files(const fs::path& root, const Strings& files, const std::string& config_path);
/// Of what git would not ignore, less what lies under `excluded`, and untracked credentials.
LocalSnapshot take_snapshot(const Project& project, const std::vector<fs::path>& excluded,
                            const std::stop_token& stop = {});
/// Sends the files that the coordinator lacks, and returns the snapshot's id.
std::string upload(ApiClient& api, const LocalSnapshot& snapshot);

}  // namespace fleet
