#pragma once

#include "agent/stages/base/base.hpp"

namespace fleet {

/// Holds a passed cell's worst error to that of the base's op on the same cases, and applies the run's policies.
void compare_accuracy(const Cell& cell, const Errand& errand, Base& base, CellResult& result);

}  // namespace fleet
