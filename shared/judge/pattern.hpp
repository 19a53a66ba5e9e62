#pragma once

#include "shared/judge/compare.hpp"
#include "shared/judge/finding.hpp"

namespace fleet {

/// Adds the histogram of the errors, and what the wrong elements have in common.
WrongElements describe_errors(const TensorView& actual, const TensorView& expected, const Bounds& bounds,
                              Mismatch& mismatch);

}  // namespace fleet
