#pragma once

#include "agent/trial/cell.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// Seeks the smallest case that fails as the cell's first did, what the failing ones have in common, and a `dims` or a
/// `precision` that would account for them. It tells only what holds in a new process, and never changes the verdict.
/// Throws Stopped.
void explain_failure(const Cell& cell, Outcome& outcome);

}  // namespace fleet
