#pragma once

#include "shared/cases/expression.hpp"
#include "shared/spec/checks.hpp"

namespace fleet {

/// An element passes when |actual - expected| <= atol + rtol * |expected|.
struct Tolerance {
  double atol = 0;
  double rtol = 0;
};

/// What the config gives for the cell's dtype, and a fixed preset's values for the rest. Integer outputs are exact
/// unless the config gives a tolerance for their own dtype.
Tolerance resolve_tolerance(const Checks& checks, DType cell, DType output, const DimValues& dims = {});
/// Whether the config leaves any of that to the `auto` preset.
bool is_automatic(const Checks& checks, DType cell, DType output);

}  // namespace fleet
