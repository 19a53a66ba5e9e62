#pragma once

#include "agent/trial/callee.hpp"

namespace fleet {

/// Holds the Triton kernels that `op` has launched to the cell's artifact checks. A pattern that is required need not
/// be in those of one benchmark, so that is checked only `after_cases`.
CellResult check_triton_kernels(const Cell& cell, const Callee& op, bool after_cases);

}  // namespace fleet
