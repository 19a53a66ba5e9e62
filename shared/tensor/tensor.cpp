#include "shared/tensor/tensor.hpp"

namespace fleet {

std::size_t element_count(const Shape& shape) {
  constexpr std::size_t kLimit = std::size_t{1} << 40U;
  std::size_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw InputError("shape " + format_shape(shape) + " has a negative extent");
    if (__builtin_mul_overflow(count, extent, &count) || count > kLimit) {
      throw InputError("shape " + format_shape(shape) + " has more than 2^40 elements");
    }
  }
  return count;
}

std::string format_shape(const Shape& shape) {
  Strings extents;
  for (const std::int64_t extent : shape) extents.push_back(std::to_string(extent));
  return "[" + join(extents) + "]";
}

Shape unravel(std::size_t offset, const Shape& shape) {
  Shape index(shape.size());
  auto rest = static_cast<std::int64_t>(offset);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = rest % shape[axis];
    rest /= shape[axis];
  }
  return index;
}

}  // namespace fleet
