#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "coordinator/schedule/fleet.hpp"
#include "coordinator/schedule/shares.hpp"

namespace fleet {

/// Cells of one run that ask the same of a device, and that no device holds.
struct WaitingQueue {
  std::int64_t run = 0;
  int number = 0;
  std::string pool;
  Demand demand;
  int cells = 0;
  double seconds = 0;
  /// Seconds since a device that could run them was last connected; unset if one is.
  std::optional<double> unserved_for;

  // These describe the whole run.
  std::optional<int> parallel_jobs;
  /// Counted only up to `parallel_jobs`.
  int open_shards = 0;
  std::optional<double> no_agent_timeout;
  bool only_optional_left = false;
  Claimant claimant;
  /// What its cells have taken, over what they were expected to.
  double pace = 1;

  /// With the artifacts that its cells need; empty for the run's own.
  std::string snapshot;

  bool at_limit() const { return parallel_jobs && open_shards >= *parallel_jobs; }
};

/// Seconds until cells that nothing can run become `no_agent`. A run never waits for an absent optional arch.
double grace_left(const WaitingQueue& queue, double default_timeout);
std::string explain_wait(const WaitingQueue& queue, const Fleet& fleet, const std::vector<Candidate>& candidates,
                         double default_timeout);

}  // namespace fleet
