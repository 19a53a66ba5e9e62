#pragma once

#include "cli/project/snapshot.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

/// "kernels/"; empty at the top of a repository, and outside one.
std::string folder_in_repository(const fs::path& folder);
/// "owner/name", if the remote "origin" lies on a GitHub server; otherwise empty.
std::string find_repository(const fs::path& root);
/// Where the working tree that `manifest` was taken of stands in git.
Source describe_source(const Project& project, const Manifest& manifest);
/// See RunRequest::ancestors. None for a shallow clone, which lacks most.
Strings list_ancestors(const Project& project, const std::string& commit);

// These throw InputError for a project outside git, and for a commit that its repository lacks.

std::string resolve_commit(const Project& project, const std::string& ref);
/// Those of `bad` and its first parents that descend from `good`, the oldest first.
Strings commits_between(const Project& project, const std::string& good, const std::string& bad);
std::string subject_of(const Project& project, const std::string& commit);

/// A project's folder as it was at a commit. The working tree and the index are not touched.
class CommitSnapshot {
 public:
  CommitSnapshot(const Project& project, const std::string& commit);

  const LocalSnapshot& snapshot() const { return snapshot_; }
  /// The config's path at that commit, which may know it by its other name.
  const std::string& config_path() const { return config_path_; }

 private:
  TempDir folder_;
  LocalSnapshot snapshot_;
  std::string config_path_;
};

}  // namespace fleet
