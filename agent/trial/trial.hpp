#pragma once

#include "agent/trial/sides.hpp"

namespace fleet {

struct TrialOutcome {
  Outcome outcome;
  /// Set where the fault may not be this op's own: the conditions under which a second trial would tell.
  std::optional<Conditions> confirm;
  /// Where only earlier cells could excuse the fault: what the runner had run, this cell last.
  std::vector<PastCell> suspects;
};

Agenda agenda_of(const Cell& cell, const Errand& errand);

/// Runs all of a cell's cases once, under one framework. References are computed and outputs are judged in batches,
/// without a slot; a slot is held only while the op runs.
TrialOutcome run_trial(const Cell& cell, const Errand& errand, Framework framework, Conditions conditions);

}  // namespace fleet
