#pragma once

#include "agent/trial/case_inputs.hpp"

namespace fleet {

/// Whether a task's outputs depend on its inputs. If they do not, a solution that returns constants is right.
class Constancy {
 public:
  explicit Constancy(const Cell& cell) : cell_(cell) {}

  void add(const CaseInputs& inputs, Tensors expected);
  /// False unless some outputs have been compared.
  bool is_constant() const { return has_compared_ && !has_varied_; }

 private:
  const Cell& cell_;
  /// A task's weights are the same wherever its dims are.
  std::map<DimValues, std::pair<Case, Tensors>> firsts_;
  TensorStore room_;
  bool has_compared_ = false;
  bool has_varied_ = false;
};

}  // namespace fleet
