#pragma once

#include "shared/daemon/metrics.hpp"

namespace fleet {

/// What this agent has counted.
Metrics& agent_metrics();

}  // namespace fleet
