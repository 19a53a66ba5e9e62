#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

/// Runs a cell under each of its frameworks, up to the first that does not pass. A fault that could be a neighbour's
/// doing is confirmed without neighbours before it is reported.
Outcome run_cell(const Job& job);

}  // namespace fleet
