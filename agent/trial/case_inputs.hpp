#pragma once

#include "agent/trial/cell.hpp"
#include "shared/cases/case.hpp"
#include "shared/tensor/store.hpp"

namespace fleet {

/// A tensor of more elements than this is not widened for the reference, beyond float32.
constexpr std::size_t kMostWidened = std::size_t{1} << 30U;

/// One case's arguments.
class CaseInputs {
 public:
  /// Throws InputError for sizes that no machine would take, and a fault of the machine for those that this one cannot.
  CaseInputs(const Cell& cell, const Case& which);

  /// Takes what `make_inputs` returned, each in place of any argument of its name. A tensor gets the dtype that the
  /// config declares for it; an undeclared one gets the cell's if it is floating, and otherwise keeps its own.
  void merge(const Tensors& made, const std::vector<Scalar>& made_scalars);
  /// They keep their dtypes. A declared input of a weight's own name takes its place.
  void add_weights(const Tensors& weights, Strings trained);
  /// A task's inputs are known only to its runners.
  void describe_as(Strings lines) { described_ = std::move(lines); }

  /// Gives each tensor of one of those names and shapes their values.
  void overwrite(const Tensors& values);
  /// Whether the other's tensors could lie in this one's buffers, for the same call.
  bool has_form_of(const CaseInputs& other) const;

  const Case& which() const { return which_; }
  const Tensors& tensors() const { return tensors_; }
  /// As an op gets them: packed, where the config says so.
  const Tensors& stored() const { return stored_; }
  const std::vector<Scalar>& scalars() const { return scalars_; }
  const Strings& trained() const { return trained_; }
  Layout layout_of(const TensorView& tensor) const;
  /// Null for one that only make_inputs knows.
  const InputSpec* find_declared(const std::string& name) const;
  std::size_t bytes() const { return bytes_of(tensors_); }
  /// "a: float16[7, 128]", or with a layout, "a: float16[7, 128] transposed"
  Strings describe() const;

 private:
  TensorView allocate(const std::string& name, DType dtype, const Shape& shape);
  void pack_tensors();

  const CaseSpace* space_;
  DType cell_;
  std::optional<SandboxLimits> limits_;
  Case which_;
  Tensors tensors_;
  Tensors stored_;
  std::vector<Scalar> scalars_;
  Strings trained_;
  Strings described_;
  TensorStore storage_;
};

}  // namespace fleet
