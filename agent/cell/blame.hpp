#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

/// What a runner's fault means for a cell. `culprit` names the code that was running; only the op can fail a cell.
Outcome outcome_of_fault(const Job& job, const RunnerFault& fault, std::string_view culprit, bool by_op);

}  // namespace fleet
