#pragma once

#include "coordinator/db/database.hpp"
#include "shared/base/json_fwd.hpp"

namespace fleet {

/// What is asked of each pool and arch, the most pressed first: `archs` and `bottleneck` of `usage` in
/// views.schema.json.
Json load_demand(Transaction& transaction, double no_agent_timeout);

}  // namespace fleet
