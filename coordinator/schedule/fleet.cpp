#include "coordinator/schedule/fleet.hpp"

#include <fmt/core.h>

#include "shared/arch/selector.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

std::string explain_absence(const std::string& kind, const AgentStatus& agent, const Device& device) {
  const std::string& name = agent.profile.name;
  const std::string lead = fmt::format("no {} that can run it takes work", kind);
  if (const DeviceUse* use = find_use(agent, device.id); use != nullptr && !use->quarantine.empty())
    return fmt::format("{}; {} {} is quarantined: {}", lead, name, device.id, abridged(use->quarantine, 300));
  if (agent.draining) return fmt::format("{}; {} is drained", lead, name);
  if (agent.profile.on_demand) return fmt::format("{} could not be started: {}", name, agent.pause);
  if (agent.connected) return fmt::format("{}; {} has paused: {}", lead, name, agent.pause);
  return fmt::format("no {} that can run it is connected; {} was last seen at {}", kind, name, agent.last_seen);
}

bool has_enough_gpus(const Demand& demand, const AgentStatus& agent, const Device& device) {
  const auto can_join = [&](const Device& other) { return can_team_up(device, other) && takes_work(agent, other); };
  return demand.requirements.gpus < 2 ||
         std::ranges::count_if(agent.profile.devices, can_join) >= demand.requirements.gpus;
}

}  // namespace

const DeviceUse* find_use(const AgentStatus& agent, const std::string& device) {
  const auto use = std::ranges::find(agent.use, device, &DeviceUse::id);
  return use != agent.use.end() ? &*use : nullptr;
}

bool is_quarantined(const AgentStatus& agent, const std::string& device) {
  const DeviceUse* use = find_use(agent, device);
  return use != nullptr && !use->quarantine.empty();
}

bool takes_work(const AgentStatus& agent, const Device& device) {
  return agent.connected && !agent.draining && agent.pause.empty() && !is_quarantined(agent, device.id);
}

std::vector<Candidate> find_candidates(const Demand& demand, const Fleet& fleet) {
  std::vector<Candidate> candidates;
  for (const AgentStatus& agent : fleet) {
    for (const Device& device : agent.profile.devices) {
      if (!takes_work(agent, device) || !can_run(demand, agent.profile, device) ||
          !has_enough_gpus(demand, agent, device))
        continue;
      const DeviceUse* use = find_use(agent, device.id);
      const int shards = use != nullptr ? use->shards : 0;
      candidates.push_back(
          {{agent.profile.name, device.id}, device.slots + device.lookahead, shards < device.slots, device.slots});
    }
  }
  return candidates;
}

std::vector<Candidate> with_loads(std::vector<Candidate> candidates, const Loads& loads) {
  for (Candidate& candidate : candidates) {
    const auto load = loads.find(candidate.site);
    candidate.has_free_slot = load == loads.end() || load->second < candidate.slots;
  }
  return candidates;
}

const AgentStatus* find_expected(const Demand& demand, const Fleet& fleet) {
  const auto found = std::ranges::find_if(fleet, [&](const AgentStatus& agent) {
    const auto is_able = [&](const Device& device) { return can_run(demand, agent.profile, device); };
    return agent.expected && !agent.draining && !demand.witness && std::ranges::any_of(agent.profile.devices, is_able);
  });
  return found != fleet.end() ? &*found : nullptr;
}

std::string explain_unserved(const Demand& demand, const Fleet& fleet) {
  const std::string kind = demand.target == kNativeSelector ? "GPU" : demand.target + " device";
  std::string closest = fmt::format("no {} is enrolled", kind);
  for (const AgentStatus& agent : fleet) {
    for (const Device& device : agent.profile.devices) {
      if (!answers_to(demand, device)) continue;
      const bool is_able = can_run(demand, agent.profile, device);
      if (is_able && !takes_work(agent, device)) return explain_absence(kind, agent, device);
      if (is_able) continue;  // One of its companions is away.
      const std::string setup = lacking_in_setup(demand, agent.profile, device);
      closest = setup.empty() ? fmt::format("no {} fits: {}", kind, lacking_in_hardware(demand, device))
                              : fmt::format("no {} fits: agent {} lacks {}", kind, agent.profile.name, setup);
    }
  }
  return closest;
}

}  // namespace fleet
