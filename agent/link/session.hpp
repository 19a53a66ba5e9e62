#pragma once

#include <stop_token>

#include "agent/link/departure.hpp"
#include "agent/runner/runner_pool.hpp"
#include "shared/http/client.hpp"

namespace fleet {

/// Enrols, runs the shards that the coordinator grants, and enrols anew whenever the lease is lost. When it leaves, it
/// hands back what work it has left. Throws if the coordinator refuses the agent for good.
void work_for(const Endpoint& coordinator, Host& host, const DeparturePlan& plan,
              const std::optional<Expectation>& expected, const std::stop_token& stop);

}  // namespace fleet
