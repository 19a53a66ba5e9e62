#include "shared/plan/context.hpp"

#include <algorithm>

namespace fleet {

PlanContext make_plan_context(const Manifest& manifest, const fs::path& config_path,
                              const std::vector<AgentStatus>& agents, bool trusted) {
  PlanContext context{.trusted = trusted};
  context.has_file = [&manifest, folder = config_path.parent_path()](const std::string& path) {
    return manifest.resolve(folder / path) != nullptr;
  };
  for (const AgentStatus& agent : agents) std::ranges::copy(agent.profile.devices, std::back_inserter(context.devices));
  return context;
}

}  // namespace fleet
