#pragma once

#include <map>

#include "cli/project/project.hpp"
#include "shared/http/client.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// A project's files as they are on disk now, uncommitted changes included.
struct LocalSnapshot {
  Manifest manifest;
  /// Where each digest's content is.
  std::map<std::string, fs::path> sources;
  Strings warnings;
};

/// Leaves out what lies under `excluded`. Throws InputError for a file that cannot be taken as it is.
LocalSnapshot take_snapshot(const Project& project, const std::vector<fs::path>& excluded,
                            const std::stop_token& stop = {});
/// Sends the files that the coordinator lacks, and returns the snapshot's id.
std::string upload(ApiClient& api, const LocalSnapshot& snapshot);

}  // namespace fleet
