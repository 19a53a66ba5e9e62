#pragma once

#include "agent/stages/suite/harness.hpp"
#include "shared/suites/summary_lines.hpp"

namespace fleet {

/// Sees the tests that a plain command runs by way of make, tox or a script. The other side of this is
/// fleet_runner/observer.py.
class Observation {
 public:
  /// `command` must not run once this is gone.
  Observation(const BuiltSuite& built, UserCommand& command);

  /// It has no tests if the command started no pytest that could be observed.
  Sitting finish(const CommandEnd& end) const;

 private:
  std::optional<CellResult> judge_summaries() const;

  const BuiltSuite& built_;
  Scratch folder_;
  SummaryLines summaries_;
};

}  // namespace fleet
