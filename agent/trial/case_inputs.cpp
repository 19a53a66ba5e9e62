#include "agent/trial/case_inputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/system/machine.hpp"
#include "shared/cases/layouts.hpp"
#include "shared/cases/values.hpp"
#include "shared/cases/variations.hpp"
#include "shared/tensor/convert.hpp"
#include "shared/tensor/packing.hpp"

namespace fleet {
namespace {

/// No GPU holds more.
constexpr std::size_t kMostInputBytes = std::size_t{512} << 30U;

void repeat_first_slice(const TensorView& tensor) {
  const std::size_t slice = tensor.bytes() / std::max<std::size_t>(static_cast<std::size_t>(tensor.shape.front()), 1);
  for (std::size_t at = slice; at < tensor.bytes(); at += slice) std::copy_n(tensor.data, slice, tensor.data + at);
}

}  // namespace

CaseInputs::CaseInputs(const Cell& cell, const Case& which)
    : space_(&cell.op.space),
      cell_(cell.dtype),
      limits_(cell.workspace->scope->limits()),
      which_(which),
      scalars_(resolve_scalars(space_->scalars, which.dims)) {
  bool is_second = false;
  for (const InputSpec& input : space_->inputs) {
    tensors_.push_back(allocate(input.name, input.dtype.value_or(cell_), shape_of(input, which.dims)));
    fill_input(input, which, tensors_.back(), is_second);
    if (takes_value_kinds(input)) is_second = !is_second;
    if (layout_of(tensors_.back()) == Layout::broadcast) repeat_first_slice(tensors_.back());
  }
  pack_tensors();
}

void CaseInputs::merge(const Tensors& made, const std::vector<Scalar>& made_scalars) {
  for (const TensorView& tensor : made) {
    const InputSpec* declared = find_declared(tensor.name);
    const DType undeclared = is_floating(tensor.dtype) && is_floating(cell_) ? cell_ : tensor.dtype;
    const TensorView copy =
        allocate(tensor.name, declared != nullptr ? declared->dtype.value_or(cell_) : undeclared, tensor.shape);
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
  pack_tensors();
}

void CaseInputs::add_weights(const Tensors& weights, Strings trained) {
  const auto is_given = [&](std::string_view name) {
    return find_tensor(tensors_, name.substr(std::min(kStatePrefix.size(), name.size()))) != nullptr;
  };
  std::erase_if(trained, is_given);
  trained_ = std::move(trained);
  for (const TensorView& weight : weights) {
    if (!is_given(weight.name))
      convert(weight, tensors_.emplace_back(allocate(weight.name, weight.dtype, weight.shape)));
  }
  pack_tensors();
}

void CaseInputs::pack_tensors() {
  stored_ = tensors_;
  for (TensorView& tensor : stored_) {
    const InputSpec* declared = find_declared(tensor.name);
    if (declared != nullptr && declared->stored_as)
      tensor = pack(tensor, *declared->stored_as, declared->pack_axis, storage_);
  }
}

void CaseInputs::overwrite(const Tensors& values) {
  for (const TensorView& each : values) {
    const auto own = std::ranges::find(tensors_, each.name, &TensorView::name);
    if (own != tensors_.end() && own->shape == each.shape) convert(each, *own);
  }
  pack_tensors();
}

bool CaseInputs::has_form_of(const CaseInputs& other) const {
  const auto form_of = [](const TensorView& tensor) { return std::tie(tensor.name, tensor.dtype, tensor.shape); };
  // Scalars that make_inputs made may suit only their own tensors.
  return std::ranges::equal(tensors_, other.tensors_, {}, form_of, form_of) &&
         std::ranges::equal(scalars_, other.scalars_, {}, &Scalar::literal, &Scalar::literal);
}

Layout CaseInputs::layout_of(const TensorView& tensor) const {
  return fleet::layout_of(*space_, which_, tensor.name, tensor.shape.size());
}

const InputSpec* CaseInputs::find_declared(const std::string& name) const {
  const auto found = std::ranges::find(space_->inputs, name, &InputSpec::name);
  return found != space_->inputs.end() ? &*found : nullptr;
}

Strings CaseInputs::describe() const {
  Strings lines;
  if (space_->is_task) return described_;
  for (const TensorView& tensor : tensors_) {
    lines.push_back(fmt::format("{}: {}{}", tensor.name, name_of(tensor.dtype), format_shape(tensor.shape)));
    if (const Layout layout = layout_of(tensor); layout != Layout::contiguous) lines.back() += " " + name_of(layout);
  }
  return lines;
}

TensorView CaseInputs::allocate(const std::string& name, DType dtype, const Shape& shape) {
  const TensorView tensor{name, dtype, shape};
  // Each input is held thrice more for the op, and again, widened, for the reference.
  const std::size_t widened = tensor.size() > kMostWidened ? traits(dtype).bytes : 8;
  const double needed = (4.0 * static_cast<double>(bytes() + tensor.bytes())) +
                        (static_cast<double>(widened) * static_cast<double>(tensor.size()));
  const auto refusal = [&](const std::string& why) {
    return fmt::format("input '{}' of shape {} {}", name, format_shape(shape), why);
  };
  if (bytes() + tensor.bytes() > kMostInputBytes)
    throw InputError(refusal(fmt::format("takes the case's inputs past {} GiB", kMostInputBytes >> 30U)));
  if (limits_ && needed > static_cast<double>(limits_->memory_bytes))
    throw InputError(refusal(limits_->memory_breach()));
  if (needed > static_cast<double>(usable_memory()))
    throw std::runtime_error(refusal("does not fit in the machine's memory"));
  return storage_.allocate(name, dtype, shape);
}

}  // namespace fleet
