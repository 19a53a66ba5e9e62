#include "shared/plan/context.hpp"

#include <algorithm>

namespace fleet {
namespace {

/// Whether a machine has a working card of that vendor, and lacks none.
bool serves(const AgentProfile& agent, Vendor vendor) {
  const auto is_its = [&](const Device& device) { return arch_of(device).vendor == vendor; };
  const auto lacks_one = [&](const Device& device) {
    return std::ranges::count(device.unusable_gpus, vendor, &UnusableGpu::vendor) > 0;
  };
  return std::ranges::any_of(agent.devices, is_its) && std::ranges::none_of(agent.devices, lacks_one);
}

std::map<Vendor, std::string> find_missed_vendors(const std::vector<AgentStatus>& agents) {
  std::map<Vendor, std::string> missed;
  for (const AgentStatus& agent : agents) {
    for (const Device& device : agent.profile.devices) {
      for (const UnusableGpu& gpu : device.unusable_gpus) {
        if (gpu.vendor != Vendor::cpu)
          missed.try_emplace(gpu.vendor, printable("on " + agent.profile.name + ", " + abridged(gpu.cause, 500)));
      }
    }
  }
  std::erase_if(missed, [&](const auto& entry) {
    return std::ranges::any_of(agents, [&](const AgentStatus& agent) { return serves(agent.profile, entry.first); });
  });
  return missed;
}

}  // namespace

PlanContext make_plan_context(const Manifest& manifest, const fs::path& config_path,
                              const std::vector<AgentStatus>& agents, bool trusted) {
  PlanContext context{.trusted = trusted, .missed_vendors = find_missed_vendors(agents)};
  context.has_file = [&manifest, folder = config_path.parent_path()](const std::string& path) {
    return manifest.resolve(folder / path) != nullptr;
  };
  // Each cell is held to each of them, and a large fleet has few kinds.
  const auto kind_of = [](const Device& device) {
    return std::tie(device.arch, device.card, device.product, device.memory_bytes, device.capabilities);
  };
  for (const AgentStatus& agent : agents) {
    for (const Device& device : agent.profile.devices) {
      if (std::ranges::find(context.devices, kind_of(device), kind_of) == context.devices.end())
        context.devices.push_back(device);
    }
  }
  return context;
}

}  // namespace fleet
