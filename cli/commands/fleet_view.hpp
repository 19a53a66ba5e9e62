#pragma once

#include "cli/commands/commands.hpp"

namespace fleet {

/// The agents at FLEET_URL, of one pool if `pool` is not empty. Without a coordinator, this machine.
std::vector<AgentStatus> find_agents(const Options& options, const std::string& pool);

}  // namespace fleet
