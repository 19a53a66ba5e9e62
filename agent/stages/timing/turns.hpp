#pragma once

#include <functional>

#include "agent/trial/callee.hpp"

namespace fleet {

/// Calls `take` for each turn of one benchmark in one round. A GPU's clock drifts, so its turns are many and short. A
/// CPU has one, since a process's idle threads spin on for a while.
void for_each_turn(const Device& device, std::size_t sides, const std::function<void(message::TakeTurn)>& take);

}  // namespace fleet
