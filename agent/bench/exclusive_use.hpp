#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

/// Keeps a device for one benchmark: from this agent's other cells, from the benchmarks of agents that share its state
/// folder, and by waiting, from foreign processes.
class ExclusiveUse {
 public:
  /// Throws Stopped, or as await_quiet() does.
  ExclusiveUse(const Job& job, const Host& host);

  /// Call it while no runner of ours is on the device. False if foreign work was going on, which may have spoilt what
  /// was just timed. Throws once the waits add up to test_timeout, as a fault of the machine.
  bool await_quiet();
  bool has_seen_idle_process() const { return has_seen_idle_process_; }
  /// Without the wait for its turn.
  Seconds held_for() const { return since(start_); }

 private:
  const Job& job_;
  SlotGate::Hold hold_;
  FileLock lock_;
  Clock::time_point start_;
  Seconds patience_;
  bool has_seen_idle_process_ = false;
};

}  // namespace fleet
