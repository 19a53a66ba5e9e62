#include "shared/tensor/tensor.hpp"

#include <algorithm>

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

std::size_t ravel(const Shape& index, const Shape& shape) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offset = (offset * shape[axis]) + index[axis];
  return static_cast<std::size_t>(offset);
}

const TensorView* find_tensor(const Tensors& tensors, std::string_view name) {
  const auto found = std::ranges::find(tensors, name, &TensorView::name);
  return found != tensors.end() ? &*found : nullptr;
}

Strings names_of(const Tensors& tensors) {
  Strings names;
  for (const TensorView& tensor : tensors) names.push_back(tensor.name);
  return names;
}

Around::Around(const Shape& shape, std::int64_t which)
    : axis(static_cast<std::size_t>(which < 0 ? which + std::ssize(shape) : which)) {
  if (axis >= shape.size()) throw InputError("shape " + format_shape(shape) + " has no axis " + std::to_string(which));
  extent = static_cast<std::size_t>(shape[axis]);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i != axis) (i < axis ? outer : inner) *= static_cast<std::size_t>(shape[i]);
  }
}

}  // namespace fleet
