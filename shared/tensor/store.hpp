#pragma once

#include <memory>

#include "shared/tensor/tensor.hpp"

namespace fleet {

/// Tensors in the agent's own memory, where no runner can change them. They last as long as this object.
class TensorStore {
 public:
  /// Its values are not set.
  TensorView allocate(const std::string& name, DType dtype, const Shape& shape);
  Tensors keep(const Tensors& tensors);

 private:
  std::vector<std::unique_ptr<std::byte[]>> blocks_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it.
};

std::size_t bytes_of(const Tensors& tensors);

}  // namespace fleet
