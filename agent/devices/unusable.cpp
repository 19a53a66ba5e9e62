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

unsigned read_id(const fs::path& file) {
  unsigned id = 0;
  std::ifstream(file) >> std::hex >> id;
  return id;
}

bool is_for_computing(const fs::path& device, Vendor vendor) {
  constexpr unsigned kDisplay = 0x03;
  constexpr unsigned kAccelerator = 0x12;
  const unsigned kind = read_id(device / "class") >> 16U;
  if (kind != kDisplay && kind != kAccelerator) return false;
  if (vendor == Vendor::nvidia) return true;
  if (vendor == Vendor::amd) {
    // Unlike the graphics in a Ryzen, a card has memory of its own, whose maker the driver names.
    std::string memory_maker = "unknown";
    std::ifstream(device / "mem_info_vram_vendor") >> memory_maker;
    return kind == kAccelerator || memory_maker != "unknown" || fs::exists(get_env("ROCM_PATH").value_or("/opt/rocm"));
  }
  const Strings families = find_arch(find_intel_arch(read_id(device / "device"))).value_or(Arch{}).families;
  return !families.empty() && contains({"alchemist", "battlemage", "xe-hpc"}, families.front());
}

}  // namespace

std::string explain_unusable_gpu(const Discovery& found) {
  const std::vector<Maker> makers{
      {0x10DE, Vendor::nvidia, "NVIDIA", Api::cuda, {"CUDA_VISIBLE_DEVICES"}},
      {0x1002, Vendor::amd, "AMD", Api::hip, {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}},
      {0x8086, Vendor::intel, "Intel", Api::level_zero, {"ZE_AFFINITY_MASK"}}};
  const Variables variables = current_variables();
  const auto is_missed = [&](const Maker& maker) {
    // A scheduler sets the variable to name the job's card, so only one that names none hides them.
    const auto hides_all = [&](const std::string& name) {
      return variables.contains(name) && contains({"", "-1", "NoDevFiles", "9999"}, variables.at(name));
    };
    const auto is_its = [&](const Device& known) { return arch_of(known).vendor == maker.vendor; };
    return std::ranges::none_of(maker.variables, hides_all) && std::ranges::none_of(found.devices, is_its);
  };
  const auto explain = [&](const Maker& maker, const std::string& place) {
    return fmt::format("the {} GPU at {} cannot be used: {}", maker.name, place,
                       Variables(found.absences)[name_of(maker.api)]);
  };
  std::error_code no_bus;
  for (const auto& entry : fs::directory_iterator("/sys/bus/pci/devices", no_bus)) {
    const auto maker = std::ranges::find(makers, read_id(entry.path() / "vendor"), &Maker::id);
    if (maker != makers.end() && is_for_computing(entry.path(), maker->vendor) && is_missed(*maker))
      return explain(*maker, entry.path().filename());
  }
  // Some containers show the driver and no bus.
  constexpr const char* kNvidiaNode = "/dev/nvidiactl";
  return fs::exists(kNvidiaNode) && is_missed(makers.front()) ? explain(makers.front(), kNvidiaNode) : "";
}

}  // namespace fleet
