#pragma once

#include <cstddef>

#include "shared/judge/tolerance.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

/// How many elements are of some kind, and where the first one is.
struct Occurrences {
  std::size_t count = 0;
  std::size_t first = 0;

  void add(std::size_t offset) { first = count++ == 0 ? offset : first; }
};

struct Census {
  Occurrences nan;
  Occurrences inf;
  Occurrences negative;
  /// Of the finite elements.
  double rms = 0;
};

Census take_census(const TensorView& tensor);

struct Comparison {
  std::size_t mismatches = 0;
  /// The element whose error is the largest multiple of its tolerance.
  std::size_t worst = 0;
  /// Infinite for an error where none is allowed, and for a NaN or an Inf that the other side lacks.
  double worst_ratio = 0;
};

/// The tensors have one shape and any dtypes. A value that is the expected one rounded to `precision` is always
/// right, since nothing in that dtype could be closer. NaN and Inf must match by position.
Comparison compare(const TensorView& actual, const TensorView& expected, Tolerance tolerance, DType precision);

}  // namespace fleet
