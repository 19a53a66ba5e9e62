#pragma once

#include "agent/cell/base.hpp"

namespace fleet {

/// Holds a passed cell's worst error to that of the base's op on the same cases, and applies the run's policies.
void compare_accuracy(const Job& job, Base& base, CellResult& result);

}  // namespace fleet
