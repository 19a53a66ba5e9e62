#pragma once

#include "agent/trial/callee.hpp"
#include "shared/judge/reading.hpp"

namespace fleet {

/// One case, as it is put to the user's check.
struct CheckedCase {
  const Checks& checks;
  DType cell;
  const CaseInputs& inputs;
  const Reading& reading;
  bool is_hostile;
};

/// Runs the check beside the reference. What it rejects counts only if it accepts the reference's own outputs, and what
/// it accepts is telling only if it rejects spoilt ones. Throws RunnerFault.
Judgement run_check(Callee& reference, const CheckedCase& checked);

}  // namespace fleet
