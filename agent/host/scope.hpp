#pragma once

#include "shared/base/files.hpp"

namespace fleet {

/// The files that code of one level of trust shares: workspaces, and a home that keeps JIT caches. All trusted runs
/// have one scope, which lasts. Each untrusted run has its own, which goes with this object.
class Scope {
 public:
  Scope(fs::path root, bool trusted);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  bool trusted() const { return trusted_; }
  /// All of it that users' code sees.
  fs::path box() const { return root_ / "box"; }
  fs::path home() const { return box() / "home"; }
  fs::path workspaces() const { return box() / "workspaces"; }
  /// For a compiler's or a profiler's output, which the agent reads with care.
  fs::path scratch() const { return box() / "scratch"; }
  /// The agent's locks and marks, and compiled kernels.
  fs::path records() const { return root_ / "records"; }

 private:
  fs::path root_;
  bool trusted_;
};

/// Also removes what a program left read-only. Links are removed, never followed.
void remove_tree(const fs::path& path);

}  // namespace fleet
