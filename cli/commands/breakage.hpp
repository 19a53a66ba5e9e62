#pragma once

#include "shared/perf/bisection.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

/// A failure of a cell, or of one of its tests, that can be looked for in runs of other commits.
struct Breakage {
  /// Without its tests.
  CellReport cell;
  std::optional<TestResult> test;

  std::string title() const;
  /// Its cell alone, untimed.
  Selection selection() const;
};

/// The failures of a run, a suite's tests before the suite. If `tests` names any, the others are left out.
std::vector<Breakage> breakages_in(const RunReport& run, const Strings& tests = {});

struct Sighting {
  /// A failure of another kind is `untestable`: it may hide the one that is looked for, or be mended before that comes.
  Bisection::Answer answer = Bisection::Answer::untestable;
  /// On one line.
  std::string detail;
};

Sighting look_for(const Breakage& breakage, const RunReport& run);

}  // namespace fleet
