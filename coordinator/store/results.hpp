#pragma once

#include <vector>

#include "coordinator/store/agents.hpp"

namespace fleet {

/// Records an agent's reports, and returns how many it ignored because their attempts were no longer open under
/// the token shown. Throws InputError for a result that no honest agent sends.
int record_reports(Transaction& transaction, const AgentKey& key, const std::vector<AttemptReport>& reports);

}  // namespace fleet
