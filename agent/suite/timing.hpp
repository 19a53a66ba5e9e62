#pragma once

#include "agent/bench/pairing.hpp"
#include "agent/suite/stage.hpp"
#include "agent/tools/tools.hpp"

namespace fleet {

/// What a suite is compared with.
struct SuiteBase {
  /// Null if there is an obstacle.
  const Stage* stage = nullptr;
  BaseState state = BaseState::compared;
  std::string obstacle;
};

/// Runs the suite's timing command with the device to itself, in turn with the base's, until each benchmark has a
/// verdict. A pass has no reason. Throws as Stage::run() does.
Outcome time_suite(const Stage& head, const std::optional<SuiteBase>& base);

/// Runs the timing command once more under each profiler that the run or the task asks for.
void profile_suite(const Stage& stage, const KeepArtifact& keep, CellResult& result);

}  // namespace fleet
