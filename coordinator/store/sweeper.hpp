#pragma once

#include <stop_token>

#include "coordinator/db/database.hpp"

namespace fleet {

/// Until stopped, does what the passing of time calls for: ends dead agents' leases, gives up on cells that no device
/// came for, and cancels runs that are overdue. Any number of coordinators may sweep at once.
void keep_sweeping(Database& database, double no_agent_timeout, const std::stop_token& stop);

}  // namespace fleet
