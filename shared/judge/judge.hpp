#pragma once

#include <optional>

#include "shared/config/op_spec.hpp"
#include "shared/judge/leeway.hpp"
#include "shared/judge/tolerance.hpp"
#include "shared/protocol/result.hpp"

namespace fleet {

/// By output.
using Tolerances = std::map<std::string, Tolerance>;

/// What is known of a case besides its tensors.
struct Circumstances {
  DimValues dims;
  /// Its values or shape are the generator's idea. The tolerance is then no tighter than `auto`'s, and what the
  /// reference cannot give, or the dtype cannot hold, is not judged.
  bool is_hostile = false;
  ValueKind values = ValueKind::normal;
  const Leeway* leeway = nullptr;
  Tolerances least;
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
  /// It failed in a way that leeway would count for.
  bool takes_leeway = false;
  /// Those for which zeros would have passed too.
  Strings vacuous_outputs;
  /// Some output is not among those.
  bool is_telling = false;
  Tolerances tolerances;
};

/// Holds one call's outputs to the reference's and to the op's invariants.
Judgement judge(const Checks& checks, DType cell, const Tensors& inputs, const Tensors& actual, const Tensors& expected,
                const Circumstances& circumstances = {});

}  // namespace fleet
