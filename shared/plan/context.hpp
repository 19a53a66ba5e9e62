#pragma once

#include "shared/plan/plan.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// For the config at `config_path` in a snapshot. The manifest must outlive the result.
PlanContext make_plan_context(const Manifest& manifest, const fs::path& config_path,
                              const std::vector<AgentStatus>& agents, bool trusted);

}  // namespace fleet
