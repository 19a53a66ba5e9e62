#pragma once

#include "agent/devices/nvml.hpp"
#include "agent/trial/presence.hpp"

namespace fleet {

/// Keeps a device for one benchmark: from this agent's other cells, from the benchmarks of agents that share its state
/// folder, and by waiting, from foreign processes.
class ExclusiveUse {
 public:
  /// Throws Stopped, or as await_quiet() does.
  ExclusiveUse(const Station& at, const Host& host, Seconds patience);

  /// Call it while no runner of ours is on the device. False if foreign work was going on, which may have spoilt what
  /// was just timed. Throws once the waits add up to `patience`, as a fault of the machine.
  bool await_quiet();
  /// The most that was seen of other processes, of what was not waited out.
  Occupancy company() const { return company_; }
  /// Without the wait for its turn.
  Seconds held_for() const { return since(start_); }

 private:
  Station at_;
  Presence hold_;
  FileLock lock_;
  Clock::time_point start_;
  Seconds patience_;
  Seconds waited_{0};
  Occupancy company_ = Occupancy::vacant;
};

}  // namespace fleet
