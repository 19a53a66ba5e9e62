#pragma once

#include "agent/cell/shard.hpp"
#include "agent/tools/tools.hpp"

namespace fleet {

/// One attempt at a suite's cell, which lists its tests or runs a plain command, or at one `part` of it. It calls
/// `on_built` once its build is over. Throws Stopped, or any other exception for a fault of the machine.
Outcome attempt_suite(const Job& job, Machine& machine, const std::optional<SuitePart>& part, const KeepArtifact& keep,
                      const std::function<void()>& on_built);

}  // namespace fleet
