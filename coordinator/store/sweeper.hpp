#pragma once

#include <thread>

#include "coordinator/db/database.hpp"

namespace fleet {

/// While it lives, does what the passing of time calls for: ends dead agents' leases, gives up on cells that no device
/// came for, and cancels runs that are overdue. Any number of coordinators may sweep at once.
class Sweeper {
 public:
  Sweeper(Database& database, double lease_seconds, double no_agent_timeout);

 private:
  /// Apart, so that a slow sweep does not pass for an outage.
  std::jthread pulse_;
  std::jthread sweeps_;
};

/// No agent will ever come for that pool's runs.
void cancel_abandoned_runs(Transaction& transaction, const std::string& pool);

}  // namespace fleet
