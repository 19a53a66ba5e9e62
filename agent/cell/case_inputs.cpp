#include "agent/cell/case_inputs.hpp"

#include <fmt/core.h>

#include "agent/host/devices.hpp"
#include "shared/cases/values.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {

CaseInputs::CaseInputs(const OpSpec& op, DType cell, const Case& which)
    : op_(&op), cell_(cell), dims_(which.dims), scalars_(op.scalars) {
  for (const InputSpec& input : op.inputs) {
    tensors_.push_back(allocate(input.name, input.dtype.value_or(cell), shape_of(input, which.dims)));
    fill_input(input, which, tensors_.back());
  }
}

void CaseInputs::merge(const Tensors& made, const std::vector<Scalar>& made_scalars) {
  for (const TensorView& tensor : made) {
    const auto declared = std::ranges::find(op_->inputs, tensor.name, &InputSpec::name);
    const DType undeclared = is_floating(tensor.dtype) && is_floating(cell_) ? cell_ : tensor.dtype;
    const TensorView copy = allocate(
        tensor.name, declared != op_->inputs.end() ? declared->dtype.value_or(cell_) : undeclared, tensor.shape);
    convert(tensor, copy);
    const auto replaced = std::ranges::find(tensors_, tensor.name, &TensorView::name);
    (replaced != tensors_.end() ? *replaced : tensors_.emplace_back()) = copy;
    std::erase_if(scalars_, [&](const Scalar& scalar) { return scalar.name == tensor.name; });
  }
  for (const Scalar& scalar : made_scalars) {
    std::erase_if(tensors_, [&](const TensorView& tensor) { return tensor.name == scalar.name; });
    std::erase_if(scalars_, [&](const Scalar& other) { return other.name == scalar.name; });
    scalars_.push_back(scalar);
  }
}

Strings CaseInputs::describe() const {
  Strings lines;
  for (const TensorView& tensor : tensors_)
    lines.push_back(fmt::format("{}: {}{}", tensor.name, name_of(tensor.dtype), format_shape(tensor.shape)));
  return lines;
}

TensorView CaseInputs::allocate(const std::string& name, DType dtype, const Shape& shape) {
  const TensorView tensor{name, dtype, shape};
  // Each input is held again for the op, and again, widened, for the reference.
  const double needed =
      (2.0 * static_cast<double>(bytes() + tensor.bytes())) + (8.0 * static_cast<double>(tensor.size()));
  if (needed > static_cast<double>(physical_memory())) {
    throw std::runtime_error(
        fmt::format("input '{}' of shape {} does not fit in the machine's memory", name, format_shape(shape)));
  }
  return storage_.allocate(name, dtype, shape);
}

}  // namespace fleet
