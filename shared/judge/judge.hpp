#pragma once

#include <optional>

#include "shared/config/op_spec.hpp"
#include "shared/judge/draws.hpp"
#include "shared/protocol/result.hpp"

namespace fleet {

/// What is known of a case besides its tensors.
struct Circumstances {
  DimValues dims;
  /// Its values or shape are the generator's idea. The tolerance is then no tighter than `auto`'s, and what the
  /// reference cannot give, or the dtype cannot hold, is not judged.
  bool is_hostile = false;
  ValueKind values = ValueKind::normal;
};

struct Judgement {
  /// Passed, failed, or error where the reference or the config is at fault.
  CellStatus status = CellStatus::passed;
  std::string reason;
  /// Set where one element shows the fault.
  std::optional<Mismatch> mismatch;
  /// The largest error, as a fraction of its tolerance.
  double worst_error = 0;
  /// Elements for which the reference had a number. With none, a pass says nothing.
  std::size_t compared = 0;
  /// It has not passed, and further draws could change that. It then tells no more than its status.
  bool wants_draws = false;
  /// Those for which zeros would have passed too.
  Strings vacuous_outputs;
  /// Some output is not among those.
  bool is_telling = false;
};

/// Holds one call's outputs to the reference's and to the op's invariants. It depends on nothing but its arguments.
Judgement judge(const Checks& checks, DType cell, const Tensors& inputs, const Tensors& actual, const Tensors& expected,
                const Draws& draws, const Circumstances& circumstances = {});

}  // namespace fleet
