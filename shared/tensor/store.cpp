#include "shared/tensor/store.hpp"

#include <cstring>

namespace fleet {

TensorView TensorStore::allocate(const std::string& name, DType dtype, const Shape& shape) {
  TensorView tensor{name, dtype, shape};
  tensor.data = blocks_.emplace_back(new std::byte[tensor.bytes() + 1]).get();
  return tensor;
}

Tensors TensorStore::keep(const Tensors& tensors) {
  Tensors copies;
  for (const TensorView& tensor : tensors) {
    copies.push_back(allocate(tensor.name, tensor.dtype, tensor.shape));
    std::memcpy(copies.back().data, tensor.data, tensor.bytes());
  }
  return copies;
}

std::size_t bytes_of(const Tensors& tensors) {
  std::size_t total = 0;
  for (const TensorView& tensor : tensors) total += tensor.bytes();
  return total;
}

}  // namespace fleet
