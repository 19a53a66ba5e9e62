#pragma once

#include <span>

#include "shared/judge/judge.hpp"
#include "shared/judge/regions.hpp"

namespace fleet {

/// One output of a call, and what it is held to.
struct JudgedOutput {
  const Checks& checks;
  /// Null unless the config compares this output in a way of its own.
  const OutputChecks* own;
  DType cell;
  const Tensors& inputs;
  const Circumstances& circumstances;
  const Draws& draws;
  TensorView actual;
  /// Of the same shape.
  TensorView expected;
  /// The reference's whole output, and the offsets in it of what is `expected`. They are empty if that is all of it.
  TensorView whole;
  std::span<const std::size_t> picked;
};

Judgement judge_values(const JudgedOutput& output);
/// Those of some elements of each side.
Judgement judge_part(JudgedOutput part, const Picked& got, const Picked& wanted);
/// Only what holds for each element whatever the expected one is: that it is a number, and keeps the invariants.
Judgement judge_numbers(JudgedOutput output);

}  // namespace fleet
