#pragma once

#include "shared/judge/reading.hpp"

namespace fleet {

/// What one output of a random op and of its reference held, over many calls on the same inputs.
struct Samples {
  /// `first` is the reference's first output, and `dtype` that of the op's.
  Samples(const Checks& checks, DType cell, const Tensors& inputs, const TensorView& first, DType dtype,
          const Circumstances& circumstances);

  void add(const TensorView& actual, const TensorView& expected);
  /// Leaves out the elements in which the reference's call `turn` comes out otherwise under rounding, or when its ties
  /// are broken another way: sound code may differ there.
  void excuse(std::size_t turn, const TensorView& disturbed);

  std::size_t turns() const { return values.size() / 2; }
  /// Values that differ by no more count as equal.
  double tolerance_at(double value) const;

  std::string name;
  Shape shape;
  /// The offsets of the elements that are watched, in rising order. A large output has too many for all.
  std::vector<std::size_t> places;
  /// By element. The op's calls are the even rows, and each is followed by the reference's.
  std::vector<std::vector<double>> values;
  std::vector<bool> is_left_out;
  bool is_float;
  bool is_hostile;
  /// Its tolerance is all `auto`'s, and so a known number of units.
  bool has_units;

 private:
  double relative_ = 0;
  double absolute_ = 0;
  double largest_judged_;
};

/// Adds one call of each side, whose forms agree. Throws InputError if the reference's are not those of its first.
void add_samples(std::vector<Samples>& outputs, const Checks& checks, DType cell, const Tensors& inputs,
                 const Reading& reading, const Circumstances& circumstances);

/// The distances at which elements that wrongly share their random numbers are likely to lie: strides and tiles.
std::vector<std::size_t> likely_periods(const Shape& shape);

}  // namespace fleet
