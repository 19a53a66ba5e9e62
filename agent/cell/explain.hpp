#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

/// Seeks the smallest case that fails as the cell's first did, and what the failing ones have in common. It takes a few
/// seconds at most, and never changes the verdict. Throws Stopped.
void explain_failure(const Job& job, Outcome& outcome);

}  // namespace fleet
