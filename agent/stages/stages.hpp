#pragma once

#include "agent/stages/build/workshop.hpp"
#include "agent/trial/outcome.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// Takes one of a shard's cells through all of its stages. Throws Stopped, or any other exception for a fault of the
/// machine.
Outcome run_stages(const Shard& shard, const CellAssignment& cell, const OpSpec& op, const Station& at,
                   const Workshop& workshop);

}  // namespace fleet
