#pragma once

#include "agent/stages/suite/built_suite.hpp"
#include "agent/stages/timing/pairing.hpp"
#include "agent/stages/tools/tools.hpp"

namespace fleet {

/// What a suite is compared with.
struct SuiteBase {
  /// Null if there is an obstacle.
  const BuiltSuite* built = nullptr;
  BaseState state = BaseState::compared;
  std::string obstacle;
};

/// Runs the suite's timing command with the device to itself, in turn with the base's, until each benchmark has a
/// verdict. A pass has no reason. Throws as BuiltSuite::run() does.
Outcome time_suite(const BuiltSuite& head, const std::optional<SuiteBase>& base);

/// Runs the timing command once more under each profiler that the run or the task asks for.
void profile_suite(const BuiltSuite& built, const KeepArtifact& keep, CellResult& result);

}  // namespace fleet
