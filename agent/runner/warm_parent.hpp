#pragma once

#include <atomic>
#include <mutex>

#include "agent/system/keeper.hpp"
#include "agent/workspace/host.hpp"

namespace fleet {

/// A Python, inside the sandbox, that has imported a framework but touched neither a GPU nor users' code. Forking it
/// gives a runner in a fraction of the time that starting one takes.
class WarmParent {
 public:
  WarmParent(Host& host, Confinement confinement, Framework preload, Variables variables);

  /// Asks for a runner. The request waits its turn while the parent is still importing.
  void fork(const Json& settings, const std::vector<int>& descriptors);
  bool is_alive();
  void release();
  /// It is not to be used again, and so ends with its last runner, taking along whatever else is in its sandbox.
  void retire() { is_retired_ = true; }
  bool is_retired() const { return is_retired_; }
  /// As for a KeptProcess. Its runners share its limits, and its end.
  std::string breach() const { return process_->breach(); }
  bool was_interrupted();
  /// What it has printed, which explains an early end.
  std::string output() const;
  bool is_trusted() const { return confinement_.scope->trusted(); }

 private:
  Confinement confinement_;
  Fd channel_;
  Fd output_;
  std::atomic<bool> is_retired_ = false;
  std::mutex mutex_;
  std::unique_ptr<KeptProcess> process_;
};

}  // namespace fleet
