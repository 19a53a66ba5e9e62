#pragma once

#include <optional>

#include "agent/system/limits.hpp"
#include "agent/system/tree.hpp"

namespace fleet {

/// The files that one project's code shares: workspaces, environments, and a home that keeps caches. Its trusted runs
/// have one scope, which lasts. Each untrusted run has its own, which goes with this object.
class Scope {
 public:
  /// One with limits is untrusted.
  Scope(fs::path root, const std::optional<SandboxLimits>& limits);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  bool trusted() const { return !limits_; }
  const std::optional<SandboxLimits>& limits() const { return limits_; }
  /// All of it that users' code has a hand in.
  fs::path box() const { return root_ / "box"; }
  /// The HOME of what serves no one workspace.
  fs::path home() const { return box() / "home"; }
  fs::path workspaces() const { return box() / "workspaces"; }
  /// Each workspace has its own, with links to the caches in home().
  fs::path homes() const { return box() / "homes"; }
  /// A job sees only its own, and cannot write it.
  fs::path environments() const { return box() / "environments"; }
  /// For a compiler's or a profiler's output, which the agent reads with care.
  fs::path scratch() const { return box() / "scratch"; }
  /// The agent's locks and marks, and compiled kernels.
  fs::path records() const { return root_ / "records"; }
  fs::path kernels() const { return records() / "kernels"; }
  /// Every job holds it shared, so whoever holds it alone may empty home() and scratch().
  FileLock jobs_lock() const { return FileLock(records() / "jobs.lock"); }

 private:
  fs::path root_;
  std::optional<SandboxLimits> limits_;
  /// Shows other agents that an untrusted scope is in use.
  std::optional<FileLock> in_use_;
};

/// Whether the untrusted scope at `root` has outlived its agent.
bool is_abandoned_scope(const fs::path& root);

}  // namespace fleet
