#pragma once

#include "shared/judge/judge.hpp"

namespace fleet {

/// One output of a call, and what it is held to.
struct JudgedOutput {
  const Checks& checks;
  /// Null unless the config compares this output in a way of its own.
  const OutputChecks* own;
  DType cell;
  const Tensors& inputs;
  const Circumstances& circumstances;
  TensorView actual;
  /// Of the same shape.
  TensorView expected;
  std::span<const double> leeway;
};

Judgement judge_values(const JudgedOutput& output);

}  // namespace fleet
