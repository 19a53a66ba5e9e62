#pragma once

#include "agent/cell/job.hpp"
#include "agent/link/reporter.hpp"

namespace fleet {

/// What shards share. It outlives sessions, so a lost lease costs no warm parent.
struct Machine {
  Machine(Host& own_host, const Endpoint& coordinator);

  Host& host;
  Workspaces workspaces;
  RunnerPool runners;
  /// By device id.
  std::map<std::string, DeviceShare> shares;
};

/// Runs a shard's cells in order, and reports each. Whatever goes wrong becomes a result; only a stop leaves cells
/// without one.
void run_shard(const Shard& shard, Machine& machine, Reporter& reporter, const std::stop_token& stop);

}  // namespace fleet
