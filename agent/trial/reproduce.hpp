#pragma once

#include "agent/trial/errand.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// Runs an errand's only case. If it passes alone, it runs again after the calls that come before it in its cell, and
/// then after those of the op's other dtypes too, since an op may keep state.
Outcome reproduce(const Cell& cell, const Errand& errand);

}  // namespace fleet
