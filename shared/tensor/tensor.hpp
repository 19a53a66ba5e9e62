#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shared/tensor/dtype.hpp"

namespace fleet {

using Shape = std::vector<std::int64_t>;

/// Throws InputError for a negative extent or a count that no machine could hold.
std::size_t element_count(const Shape& shape);
/// "[7, 128]"
std::string format_shape(const Shape& shape);
/// The coordinates of the element at `offset` in row-major order.
Shape unravel(std::size_t offset, const Shape& shape);
std::size_t ravel(const Shape& index, const Shape& shape);

/// Dense row-major values that something else owns.
struct TensorView {
  std::string name;
  DType dtype = DType::float32;
  Shape shape;
  std::byte* data = nullptr;

  std::size_t size() const { return element_count(shape); }
  std::size_t bytes() const { return size() * traits(dtype).bytes; }
};

using Tensors = std::vector<TensorView>;

/// Null if none has that name.
const TensorView* find_tensor(const Tensors& tensors, std::string_view name);
Strings names_of(const Tensors& tensors);

/// A shape as seen from one axis.
struct Around {
  /// Throws InputError if there is no such axis. A negative one counts from the end.
  Around(const Shape& shape, std::int64_t which);

  std::size_t axis;
  std::size_t outer = 1;
  std::size_t extent = 0;
  std::size_t inner = 1;
};

}  // namespace fleet
