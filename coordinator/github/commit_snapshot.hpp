#pragma once

#include "coordinator/github/submodules.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet::github {

struct CommitSnapshot {
  std::string id;
  Manifest manifest;
  /// With what was left out too, which a change can touch all the same.
  Manifest whole;
  /// About what was left out.
  Strings notices;
};

/// Stores what a commit has under `folder` ("kernels/", or empty for all), with its submodules and its files in Git
/// LFS, as a snapshot. Throws InputError for a commit that cannot be one.
CommitSnapshot store_commit(const Context& context, Remotes& remotes, const Mirror& mirror, const std::string& commit,
                            const std::string& folder);

}  // namespace fleet::github
