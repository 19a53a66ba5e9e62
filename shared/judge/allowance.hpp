#pragma once

#include <cmath>
#include <span>

#include "shared/judge/draws.hpp"
#include "shared/spec/checks.hpp"

namespace fleet {

/// The dtype that a sound kernel may compute an output in.
DType working_dtype(DType cell, DType output);
/// The largest value of an output that a sound kernel is sure not to overflow on.
double largest_held(DType cell, DType output);
/// The dtype in which the draws round what is made from an input: the input's own, but no coarser than the cell's.
DType drawn_dtype(const Checks& checks, DType cell, DType input);

/// What `auto` allows each element of one float output.
class Allowance {
 public:
  /// `expected` is the whole output, and `rms` its root mean square. `picked` gives the offsets of the part that is
  /// judged, and is empty for all of it.
  Allowance(const Checks& checks, DType working, const Tensors& inputs, const TensorView& expected, double rms,
            const Draws& draws, std::span<const std::size_t> picked = {});

  /// For the elements from `first` on, which are to be `wanted`.
  void measure(std::size_t first, std::span<const double> wanted, std::span<double> units,
               std::span<double> allowed) const;
  double allowed_at(std::size_t offset, double wanted) const;
  /// For the root mean square of the errors, in units.
  double mean_limit() const;
  /// One that allows each element just so many units.
  Allowance narrowed_to(double units) const;

  /// How the element's allowance came about.
  std::string explain(std::size_t offset, double wanted) const;

 private:
  std::size_t place_of(std::size_t offset) const { return picked_.empty() ? offset : picked_[offset]; }
  double least_unit(double wanted) const { return (relative_ * std::fabs(wanted)) + absolute_; }
  double spread_at(std::size_t place) const;
  double reach_at(std::size_t place, double wanted) const;

  DType working_;
  TensorView expected_;
  const Scatter* scatter_;
  std::span<const std::size_t> picked_;
  bool is_blind_;
  /// Not before the units are known, or an element could be left out of the mean and later join it.
  bool counts_reach_;
  double units_allowed_;
  double scale_ = 0;
  double relative_ = 0;
  double absolute_ = 0;
};

}  // namespace fleet
