#pragma once

#include <functional>

#include "coordinator/schedule/faults.hpp"

namespace fleet {

/// The devices of one machine for a cell that needs `size`, the least loaded first; none if it has too few. Devices
/// that are kept free for the cell stay the least loaded, so the choice holds until the last of them is free.
std::vector<const Device*> choose_team(const AgentProfile& agent, const std::vector<Candidate>& candidates, int size,
                                       const std::function<int(const Device&)>& load_of);

/// A cell with several devices that has met a fault goes to another machine, if there is one that it has not tried.
bool should_try_machine(const std::string& agent, const Faults& faults, const std::vector<Candidate>& candidates);

}  // namespace fleet
