#pragma once

#include "agent/stages/build/workshop.hpp"
#include "agent/trial/outcome.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// One attempt at a suite's cell, which lists its tests or runs a plain command, or at one `part` of it. Throws
/// Stopped, or any other exception for a fault of the machine.
Outcome attempt_suite(const Shard& shard, const OpSpec& op, const CellAssignment& cell, const Station& at,
                      const Workshop& workshop);

}  // namespace fleet
