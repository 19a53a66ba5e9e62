#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <span>

#include "shared/judge/allowance.hpp"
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
  /// Of the finite elements.
  double rms = 0;
  double largest = 0;
};

Census take_census(const TensorView& tensor);
Occurrences find_negatives(const TensorView& tensor);
/// Of the finite elements.
std::size_t count_larger(const TensorView& tensor, double magnitude);

struct Comparison {
  std::size_t mismatches = 0;
  /// The element whose error is the largest multiple of its tolerance.
  std::size_t worst = 0;
  /// Infinite for an error where none is allowed, and for a NaN or an Inf that the other side lacks.
  double worst_ratio = 0;
  /// With an allowance: the root mean square of the errors beyond the tolerance, in units. An element that took the
  /// other side of a jump is left out.
  double mean_units = 0;
};

/// What makes an element right. One that is the expected value rounded to `precision` always is, since nothing in that
/// dtype could be closer.
struct Bounds {
  Tolerance tolerance;
  DType precision = DType::float32;
  /// Null, or what floats are allowed on top of the tolerance.
  const Allowance* allowance = nullptr;
  /// Null, or for each integer, whether it is right although it is not the expected one.
  const std::vector<bool>* admissible = nullptr;
  /// Elements whose expected value is finite and larger than this are not judged.
  double largest_judged = std::numeric_limits<double>::infinity();
  /// Otherwise NaN and Inf must match by position.
  bool skips_non_finite = false;
  bool nan_matches = true;
  /// A NaN or an Inf in place of a number is not judged.
  bool may_overflow = false;
};

/// The tensors have one shape and any dtypes.
Comparison compare(const TensorView& actual, const TensorView& expected, const Bounds& bounds);

/// Calls `visit(offset, actual, expected, ratio)` for each element, with its error as a multiple of what is allowed.
void for_each_error(const TensorView& actual, const TensorView& expected, const Bounds& bounds,
                    const std::function<void(std::size_t, double, double, double)>& visit);

}  // namespace fleet
