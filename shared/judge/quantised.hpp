#pragma once

#include "shared/judge/output_judge.hpp"
#include "shared/tensor/store.hpp"

// Codes and their scales, judged by the values that they stand for. These throw InputError if the reference's scales do
// not divide its codes into blocks.

namespace fleet {

/// Null unless the output is some group's codes.
const Quantised* find_group(const Checks& checks, const std::string& codes);
/// Whether it is some group's codes, or one of its scales.
bool is_quantised(const Checks& checks, const std::string& output);

/// With values in place of each group's codes.
Tensors dequantise(const Checks& checks, Tensors outputs, TensorStore& room);

/// Besides the usual allowance, a value may err by the rounding of its code, but by no more than it would under the
/// reference's scale. So other codes under another scale pass only if they are as good.
Judgement judge_quantised(JudgedOutput codes, const Quantised& group, const Tensors& actual, const Tensors& expected);

}  // namespace fleet
