#pragma once

#include "coordinator/store/agents.hpp"

namespace fleet {

/// Fills the agent's free lanes, then says how what it holds differs from what it should hold. A reply that is lost
/// does no harm, since the next one says the same. `renew` extends the lease, and is for a request that has just come.
SyncReply sync_agent(Database& database, const AgentKey& key, const Strings& held, double lease_seconds, bool renew);

}  // namespace fleet
