#pragma once

#include <optional>
#include <string>

#include "shared/config/op_spec.hpp"
#include "shared/protocol/result.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

struct Judgement {
  /// Passed, failed, or error where the reference is at fault.
  CellStatus status = CellStatus::passed;
  std::string reason;
  /// Set where one element shows the fault.
  std::optional<Mismatch> mismatch;
  /// The largest error, as a fraction of its tolerance.
  double worst_error = 0;
  /// Elements for which the reference had a number. With none, a pass says nothing.
  std::size_t compared = 0;
};

/// Holds one call's outputs to the reference's and to the op's invariants.
Judgement judge(const Checks& checks, DType cell, const Tensors& inputs, const Tensors& actual,
                const Tensors& expected);

}  // namespace fleet
