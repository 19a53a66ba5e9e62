#include "shared/plan/demand.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/arch/selector.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

std::string lacking_in_arch(const Requirements& needs, const Arch& arch, const Capabilities& capabilities,
                            const std::string& name) {
  if (arch.compute_capability < needs.compute_capability) {
    return fmt::format("the op requires compute capability {}.{}", needs.compute_capability / 10,
                       needs.compute_capability % 10);
  }
  for (const Capability needed : needs.capabilities) {
    if (std::ranges::find(capabilities, needed) == capabilities.end())
      return fmt::format("{} has no {}", name, name_of(needed));
  }
  return {};
}

std::string requires_other_archs(const Requirements& needs) {
  return "the op requires " + join(needs.archs, " or ");
}

bool can_testify(const WitnessCard& witness, const AgentProfile& agent, const Device& device) {
  return device.product == witness.product && device.driver == witness.driver &&
         (agent.name == witness.agent && device.id == witness.device) == witness.is_suspect;
}

}  // namespace

FLEET_DEFINE_JSON(Demand);

Capabilities capabilities_for(DType dtype) {
  if (dtype == DType::float64) return {Capability::fp64};
  if (dtype == DType::bfloat16) return {Capability::bf16};
  // Any card can take codes apart itself.
  if (!only_stores(dtype) || is_code(dtype)) return {};
  return {Capability::fp8, traits(dtype).encoding == Encoding::fnuz ? Capability::fp8_fnuz : Capability::fp8_ocp};
}

std::string lacking_in_table(const Demand& demand) {
  const Requirements& needs = demand.requirements;
  if (needs.gpus > 1 && demand.target == "cpu") return fmt::format("the suite requires {} GPUs", needs.gpus);
  std::string lack;
  for (const Arch& arch : arches_of(demand.target)) {
    const auto could_be = [&](const std::string& selector) {
      if (is_card(selector) && !is_card(demand.target)) return arches_of(selector).front().name == arch.name;
      return selects(selector, arch, demand.target);
    };
    if (needs.archs.empty() || std::ranges::any_of(needs.archs, could_be)) {
      lack = lacking_in_arch(needs, arch, arch.capabilities, demand.target);
      if (lack.empty()) break;
    } else if (lack.empty()) {
      lack = requires_other_archs(needs);
    }
  }
  return lack;
}

std::string lacking_in_hardware(const Demand& demand, const Device& device) {
  const Requirements& needs = demand.requirements;
  const Arch arch = arch_of(device);
  const auto is_selected = [&](const std::string& selector) { return selects(selector, arch, device.card); };
  if (!needs.archs.empty() && std::ranges::none_of(needs.archs, is_selected)) return requires_other_archs(needs);
  // That of an on-demand device may be unknown.
  if (device.memory_bytes > 0 && device.memory_bytes < needs.memory_bytes) {
    return fmt::format("the op requires {:g} GB of memory, and {} has {:.1f}",
                       static_cast<double>(needs.memory_bytes) / 1e9, device.product,
                       static_cast<double>(device.memory_bytes) / 1e9);
  }
  // The formats go by the table, since an agent that is away may have enrolled before the table had them.
  Capabilities capabilities = device.capabilities;
  std::ranges::copy_if(capabilities_of(arch, device.product), std::back_inserter(capabilities),
                       [](Capability each) { return each >= Capability::fp8_ocp; });
  return lacking_in_arch(needs, arch, capabilities, device.product);
}

std::string lacking_in_setup(const Demand& demand, const AgentProfile& agent, const Device& device) {
  if (!demand.apis.empty() && std::ranges::find_first_of(demand.apis, device.apis) == demand.apis.end())
    return fmt::format("a driver for {} on {}", name_of(demand.apis.front()), device.id);
  for (const auto& label : demand.requirements.labels) {
    if (!contains(agent.labels, label)) return fmt::format("the label '{}'", label);
  }
  if (!demand.environment.empty() && !contains(agent.environments, demand.environment)) {
    return fmt::format("the environment '{}'", demand.environment);
  }
  if (!demand.trusted && !(agent.sandboxed && agent.accepts_untrusted)) return "a sandbox that accepts untrusted work";
  if (demand.needs_sandbox && !agent.sandboxed) return "a sandbox, which an image needs";
  const auto tells_of_gpu = [](const Device& each) { return each.is_gpu() || !each.unusable_gpus.empty(); };
  if (demand.shuns_gpus && std::ranges::any_of(agent.devices, tells_of_gpu))
    return "a machine without a GPU: the run names no arch, and was planned before any agent had enrolled, so submit "
           "again";
  const int gpus = demand.requirements.gpus;
  if (gpus > 1 &&
      std::ranges::count_if(agent.devices, [&](const Device& each) { return can_team_up(device, each); }) < gpus)
    return fmt::format("{} GPUs of one model", gpus);
  return {};
}

bool can_team_up(const Device& one, const Device& other) {
  // A process can use only one of a card's MIG instances.
  return one.is_gpu() && !one.uuid.starts_with("MIG-") && one.arch == other.arch && one.product == other.product;
}

bool answers_to(const Demand& demand, const Device& device) {
  return selects(demand.target, arch_of(device), device.card);
}

bool can_run(const Demand& demand, const AgentProfile& agent, const Device& device) {
  if (demand.witness && !can_testify(*demand.witness, agent, device)) return false;
  return answers_to(demand, device) && lacking_in_hardware(demand, device).empty() &&
         lacking_in_setup(demand, agent, device).empty();
}

}  // namespace fleet
