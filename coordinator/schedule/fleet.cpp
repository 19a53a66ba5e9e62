#include "coordinator/schedule/fleet.hpp"

#include <fmt/core.h>

#include "shared/arch/selector.hpp"
#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(Site, agent, device);

std::vector<Candidate> find_candidates(const Demand& demand, const Fleet& fleet) {
  std::vector<Candidate> candidates;
  for (const AgentStatus& agent : fleet) {
    for (const Device& device : agent.profile.devices) {
      if (!agent.connected || agent.draining || !can_run(demand, agent.profile, device)) continue;
      const auto use = std::ranges::find(agent.use, device.id, &DeviceUse::id);
      const int shards = use != agent.use.end() ? use->shards : 0;
      candidates.push_back(
          {{agent.profile.name, device.id}, device.slots + device.lookahead, shards < device.slots, device.slots});
    }
  }
  return candidates;
}

std::string explain_unserved(const Demand& demand, const Fleet& fleet) {
  const std::string kind = demand.target == kNativeSelector ? "GPU" : demand.target + " device";
  std::string closest = fmt::format("no {} is enrolled", kind);
  for (const AgentStatus& agent : fleet) {
    for (const Device& device : agent.profile.devices) {
      if (!answers_to(demand, device)) continue;
      if (can_run(demand, agent.profile, device)) {
        if (agent.draining)
          return fmt::format("no {} that can run it takes work; {} is drained", kind, agent.profile.name);
        return fmt::format("no {} that can run it is connected; {} was last seen at {}", kind, agent.profile.name,
                           agent.last_seen);
      }
      const std::string setup = lacking_in_setup(demand, agent.profile, device);
      closest = setup.empty() ? fmt::format("no {} fits: {}", kind, lacking_in_hardware(demand, device))
                              : fmt::format("no {} fits: agent {} lacks {}", kind, agent.profile.name, setup);
    }
  }
  return closest;
}

}  // namespace fleet
