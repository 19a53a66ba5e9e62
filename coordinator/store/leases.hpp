#pragma once

#include "coordinator/store/dispatcher.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {

/// Says, as a SyncReply, how what the agent holds differs from what it should hold. A reply that is lost does no harm,
/// since the next one says the same. A request that has just come renews the lease; one that is asked `again` does not.
Response sync_agent(Database& database, Dispatcher& dispatcher, const AgentKey& key, const SyncRequest& request,
                    double lease_seconds, const std::string& secrets_key, bool again);

}  // namespace fleet
