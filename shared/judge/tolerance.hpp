#pragma once

#include <optional>

#include "shared/config/op_spec.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

/// An element passes when |actual - expected| <= atol + rtol * |expected|.
struct Tolerance {
  double atol = 0;
  double rtol = 0;
};

/// The sizes that the `auto` preset scales with.
struct Scale {
  /// Of the expected values.
  double typical = 0;
  /// Of the inputs, where an output has too few elements to show the size of what cancelled in it. Otherwise 0.
  double input_norm = 0;
  /// The most terms that an output is likely to be the sum of.
  double terms = 1;
};

/// `rms` is that of `expected`.
Scale measure_scale(const Tensors& inputs, const TensorView& expected, double rms);

/// The dtype whose precision an output is held to: the cell's, unless that says nothing about the output.
DType precision_of(DType cell, DType output);

/// What the config gives for the cell's dtype, and the preset's values for the rest. Integer outputs are exact
/// unless the config gives a tolerance for their own dtype.
Tolerance resolve_tolerance(const Checks& checks, DType cell, DType output, const Scale& scale,
                            const DimValues& dims = {});
/// Whether the config leaves all of that to the `auto` preset.
bool is_automatic(const Checks& checks, DType cell, DType output);

}  // namespace fleet
