#pragma once

#include "shared/judge/compare.hpp"
#include "shared/protocol/result.hpp"

namespace fleet {

/// Adds the histogram of the errors, and what the wrong elements have in common.
void describe_errors(const TensorView& actual, const TensorView& expected, const Bounds& bounds, Mismatch& mismatch);

}  // namespace fleet
