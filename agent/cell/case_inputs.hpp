#pragma once

#include <memory>

#include "shared/cases/case.hpp"

namespace fleet {

/// One case's arguments. They stay in the agent's own memory, where no runner can change them.
class CaseInputs {
 public:
  CaseInputs(const OpSpec& op, DType cell, const Case& which);

  /// Takes what `make_inputs` returned, each in place of any argument of its name. A tensor gets the dtype that the
  /// config declares for it; an undeclared one gets the cell's if it is floating, and otherwise keeps its own.
  void merge(const Tensors& made, const std::vector<Scalar>& made_scalars);

  const Tensors& tensors() const { return tensors_; }
  const std::vector<Scalar>& scalars() const { return scalars_; }
  std::size_t bytes() const;
  /// "a: float16[7, 128]"
  Strings describe() const;

 private:
  TensorView allocate(const std::string& name, DType dtype, const Shape& shape);

  const OpSpec* op_;
  DType cell_;
  Tensors tensors_;
  std::vector<Scalar> scalars_;
  std::vector<std::unique_ptr<std::byte[]>> storage_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it.
};

}  // namespace fleet
