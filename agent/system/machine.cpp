#include "agent/system/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "shared/base/digest.hpp"

namespace fleet {
namespace {

/// rocminfo prints a card's serial number, or "XX" for each that has none. HIP's uuid holds those characters' codes.
bool is_amd_name(const Device& device, const std::string& name) {
  if (!device.id.starts_with("hip:") || !name.starts_with("gpu-")) return false;
  if (device.uuid.starts_with("PCI-")) return name == "gpu-xx" || name.starts_with("gpu-" + to_hex("XX"));
  return "GPU" + to_hex(name.substr(4)) == join(split(device.uuid, '-'), "");
}

}  // namespace

int usable_cores() {
  cpu_set_t allowed{};
  const long cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  long quota = 0;
  long period = 0;
  const bool limited = static_cast<bool>(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) && period > 0;
  return static_cast<int>(std::max(1L, limited ? std::min(cores, (quota + period - 1) / period) : cores));
}

std::int64_t physical_memory() {
  static const std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

std::int64_t usable_memory() {
  static const std::int64_t bytes = [] {
    std::int64_t least = physical_memory();
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
      if (!line.starts_with("0::/")) continue;
      for (fs::path group = line.substr(4);; group = group.parent_path()) {
        if (std::int64_t most = 0; std::ifstream("/sys/fs/cgroup" / group / "memory.max") >> most)
          least = std::min(least, most);
        if (!group.has_relative_path()) break;
      }
    }
    return least;
  }();
  return bytes;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Device describe_cpu() {
  std::string product = "CPU";
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (!line.starts_with("model name")) continue;
    product = storable(trim(line.substr(line.find(':') + 1)));
    break;
  }
  Device cpu = describe_device("cpu", "cpu", product);
  cpu.memory_bytes = physical_memory();
  return cpu;
}

std::vector<Device> choose_devices(std::vector<Device> found, const AgentSettings& settings, int cores) {
  const auto is_named = [](const Device& device, const std::string& name) {
    return lower(name) == device.id || lower(name) == lower(device.uuid) || is_amd_name(device, lower(name)) ||
           (lower(name) == "gpu" && device.is_gpu());
  };
  Strings ids;
  for (const Device& device : found) ids.push_back(device.id);
  for (const auto& name : settings.devices) {
    if (std::ranges::none_of(found, [&](const Device& device) { return is_named(device, name); })) {
      throw InputError("this machine has no device '" + name + "'; it has " + join(ids));
    }
  }
  std::erase_if(found, [&](const Device& device) {
    return !settings.devices.empty() &&
           std::ranges::none_of(settings.devices, [&](const auto& name) { return is_named(device, name); });
  });
  for (Device& device : found) {
    if (!settings.devices.empty()) device.unusable_gpus.clear();
    device.slots = device.is_gpu() ? settings.gpu_slots : settings.cpu_slots.value_or(std::clamp(cores / 2, 2, 8));
    device.lookahead = device.is_gpu() ? settings.gpu_lookahead : 0;
  }
  return found;
}

}  // namespace fleet
