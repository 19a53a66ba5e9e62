#pragma once

#include "agent/trial/errand.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// Runs a cell's cases. A fault that could be a neighbour's doing is confirmed without neighbours before it is
/// reported.
Outcome run_confirmed(const Cell& cell, const Errand& errand, Framework framework);
/// Does that under each of the cell's frameworks, up to the first that does not pass.
Outcome run_cell(const Cell& cell, const Errand& errand);

}  // namespace fleet
