#pragma once

#include "shared/base/text.hpp"
#include "shared/cases/expression.hpp"
#include "shared/tensor/store.hpp"

namespace fleet {

/// Some of a tensor's elements.
struct Picked {
  Shape shape;
  /// Row-major.
  std::vector<std::size_t> offsets;
};

/// `axes` are indices and slices, as in Python. Both throw InputError.
void validate_selection(const Strings& axes, const DimValues& dims);
Picked pick(const Strings& axes, const Shape& shape, const DimValues& dims);

TensorView gather(const TensorView& tensor, const Picked& picked, TensorStore& room);

}  // namespace fleet
