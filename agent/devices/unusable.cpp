#include "agent/devices/unusable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "shared/base/files.hpp"

namespace fleet {
namespace {

struct Maker {
  unsigned id;
  Vendor vendor;
  const char* name;
  Api api;
  Strings variables;
};

const fs::path& pci_bus() {
  static const fs::path bus = "/sys/bus/pci/devices";
  return bus;
}

unsigned read_id(const fs::path& file) {
  unsigned id = 0;
  std::ifstream(file) >> std::hex >> id;
  return id;
}

bool is_built_in(const std::string& address, Vendor vendor) {
  if (vendor == Vendor::intel) {
    const unsigned id = read_id(pci_bus() / address / "device");
    const Strings families = find_arch(find_intel_arch(id)).value_or(Arch{}).families;
    return id != 0 && (families.empty() || !contains({"alchemist", "battlemage", "xe-hpc"}, families.front()));
  }
  if (vendor != Vendor::amd) return false;
  // A Ryzen's graphics share their slot with other parts of the processor, and an older APU's have a fixed address.
  constexpr unsigned kAmdProcessors = 0x1022;
  const std::string slot = address.substr(0, address.rfind('.') + 1);
  return address == "0000:00:01.0" || std::ranges::any_of(std::string_view("1234567"), [&](char function) {
           return read_id(pci_bus() / (slot + function) / "vendor") == kAmdProcessors;
         });
}

bool could_compute(const fs::path& device) {
  constexpr unsigned kDisplay = 0x03;
  constexpr unsigned kAccelerator = 0x12;
  const unsigned kind = read_id(device / "class") >> 16U;
  // One driver keeps a card for a virtual machine, and the other is for Radeons from before ROCm.
  std::error_code unbound;
  const std::string driver = fs::read_symlink(device / "driver", unbound).filename();
  return (kind == kDisplay || kind == kAccelerator) && driver != "vfio-pci" && driver != "radeon";
}

/// A container may be given some of a vendor's cards and still see all on the bus, so one that works is enough.
bool is_accounted_for(const Maker& maker, const Discovery& found) {
  const Variables variables = current_variables();
  const auto is_set = [&](const std::string& name) { return variables.contains(name); };
  // A scheduler sets the variable to name the job's card, so only one that names none hides them.
  const auto hides_all = [&](const std::string& name) {
    return is_set(name) && contains({"", "-1", "NoDevFiles", "9999"}, variables.at(name));
  };
  const bool is_chosen = std::ranges::any_of(maker.variables, is_set);
  // HIP heeds CUDA's variable too, so choosing one of NVIDIA's cards can hide AMD's.
  const auto is_nvidias = [](const Device& gpu) { return arch_of(gpu).vendor == Vendor::nvidia; };
  if (maker.vendor == Vendor::amd && is_chosen && !is_set("HIP_VISIBLE_DEVICES") && !is_set("ROCR_VISIBLE_DEVICES") &&
      std::ranges::any_of(found.devices, is_nvidias))
    return true;
  return std::ranges::any_of(maker.variables, hides_all) || std::ranges::any_of(found.devices, [&](const Device& gpu) {
           return arch_of(gpu).vendor == maker.vendor && (is_chosen || !is_built_in(gpu.pci, maker.vendor));
         });
}

/// Empty if the machine has none.
std::string locate_card(const Maker& maker, const Discovery& found) {
  const bool counts_built_in = maker.vendor == Vendor::amd && std::ranges::none_of(found.devices, &Device::is_gpu) &&
                               fs::exists(get_env("ROCM_PATH").value_or("/opt/rocm"));
  std::error_code no_bus;
  for (const auto& entry : fs::directory_iterator(pci_bus(), no_bus)) {
    if (std::string address = entry.path().filename(); read_id(entry.path() / "vendor") == maker.id &&
                                                       could_compute(entry.path()) &&
                                                       (counts_built_in || !is_built_in(address, maker.vendor)))
      return address;
  }
  // Some containers show the driver and no bus.
  constexpr const char* kNvidiaNode = "/dev/nvidiactl";
  return maker.vendor == Vendor::nvidia && fs::exists(kNvidiaNode) ? kNvidiaNode : "";
}

}  // namespace

std::vector<UnusableGpu> find_unusable_gpus(const Discovery& found) {
  const std::vector<Maker> makers{
      {0x10DE, Vendor::nvidia, "NVIDIA", Api::cuda, {"CUDA_VISIBLE_DEVICES"}},
      {0x1002, Vendor::amd, "AMD", Api::hip, {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}},
      {0x8086, Vendor::intel, "Intel", Api::level_zero, {"ZE_AFFINITY_MASK"}}};
  std::vector<UnusableGpu> unusable;
  for (const Maker& maker : makers) {
    const std::string place = is_accounted_for(maker, found) ? "" : locate_card(maker, found);
    if (place.empty()) continue;
    const auto absence = found.absences.find(name_of(maker.api));
    unusable.push_back({maker.vendor, fmt::format("the {} GPU at {} cannot be used: {}", maker.name, place,
                                                  absence != found.absences.end() ? absence->second
                                                                                  : "the runtime does not show it")});
  }
  return unusable;
}

}  // namespace fleet
