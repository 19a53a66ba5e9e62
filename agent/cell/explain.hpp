#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

/// Seeks the smallest case that fails as the cell's first did, what the failing ones have in common, and a `dims` or a
/// `precision` that would account for them. It never changes the verdict. Throws Stopped.
void explain_failure(const Job& job, Outcome& outcome);

}  // namespace fleet
