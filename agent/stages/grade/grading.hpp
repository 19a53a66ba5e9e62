#pragma once

#include "agent/stages/build/workshop.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// Grades the tests that have passed in `result`, if the run asks for that. Unless grade.fail_on is set, it changes
/// only `result.grade`, whatever goes wrong. Throws Stopped.
void grade_suite(const Shard& shard, const OpSpec& op, const CellAssignment& cell, const Station& at,
                 const Workshop& workshop, CellResult& result);

}  // namespace fleet
