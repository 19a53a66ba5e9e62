#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

struct Conditions {
  /// In runners that have served no other op.
  bool fresh = false;
  /// With the device to itself.
  bool alone = false;

  bool operator==(const Conditions&) const = default;
};

struct TrialOutcome {
  Outcome outcome;
  /// Set where the fault may not be this op's own: the conditions under which a second trial would tell.
  std::optional<Conditions> confirm;
  /// Where only earlier cells could excuse the fault: what the runner had run, this cell last.
  std::vector<PastCell> suspects;
};

/// Runs all of a cell's cases once, under one framework. References are computed and outputs are judged in batches,
/// without a slot; a slot is held only while the op runs.
TrialOutcome run_trial(const Job& job, Framework framework, Conditions conditions);

}  // namespace fleet
