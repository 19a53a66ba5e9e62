#include "agent/devices/discovery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "agent/devices/backend.hpp"
#include "agent/devices/unusable.hpp"
#include "agent/system/machine.hpp"
#include "shared/base/json.hpp"
#include "shared/base/process.hpp"

namespace fleet {
namespace {

Discovery ask_in_a_process(Api api) {
  const Captured answer = capture({.argv = {own_executable(), "--discover", name_of(api)}});
  const Strings lines = split(answer.out, '\n');
  if (answer.status.ok() && !lines.empty()) return parse_json(lines.back()).get<Discovery>();
  return {.absences = {{name_of(api), "its runtime " + answer.status.describe()}}};
}

/// A runtime numbers what is visible from 0, so the agent's own list says which device that is.
std::string entry_for(const Device& gpu, const Strings& list) {
  const auto ordinal = static_cast<std::size_t>(parse_integer(split(gpu.id, ':').back()).value_or(0));
  return ordinal < list.size() ? std::string(trim(list[ordinal])) : std::to_string(ordinal);
}

}  // namespace

Discovery discover_through(Api api) {
  Discovery found;
  try {
    found.devices = runtime_of(api).discover();
    for (const Device& device : found.devices) {
      if (device.arch.empty())
        found.absences[name_of(api)] = device.product + " is left out, since it reports no arch that is known";
    }
    if (found.devices.empty()) found.absences[name_of(api)] = "the runtime sees no device";
    std::erase_if(found.devices, [](const Device& device) { return device.arch.empty(); });
  } catch (const std::exception& error) {
    found.absences[name_of(api)] = error.what();
  }
  return found;
}

void add_opencl(const Device& seen, std::vector<Device>& devices) {
  const auto is_same = [&](const Device& known) {
    return known.arch == seen.arch && (known.pci == seen.pci || known.pci.empty() || seen.pci.empty());
  };
  const auto lacks_opencl = [&](const Device& known) {
    return is_same(known) && std::ranges::count(known.apis, Api::opencl) == 0;
  };
  if (const auto known = std::ranges::find_if(devices, lacks_opencl); known != devices.end()) {
    known->apis.push_back(Api::opencl);
  } else if (arch_of(seen).vendor == Vendor::intel && std::ranges::none_of(devices, is_same)) {
    devices.insert(devices.end() - 1, seen);
  }
}

Discovery discover_devices() {
  std::map<Api, std::future<Discovery>> asked;
  for (const Api api : {Api::cuda, Api::hip, Api::level_zero, Api::opencl})
    asked[api] = std::async(std::launch::async, ask_in_a_process, api);
  Discovery all{{describe_cpu()}};
  for (auto& [api, answer] : asked) {
    Discovery found = answer.get();
    all.absences.merge(found.absences);
    for (const Device& device : found.devices)
      api == Api::opencl ? add_opencl(device, all.devices)
                         : static_cast<void>(all.devices.insert(all.devices.end() - 1, device));
  }
  all.devices.back().unusable_gpus = find_unusable_gpus(all);
  return all;
}

Variables show_only(const Device* gpu, const std::vector<const Device*>& companions) {
  Variables variables{{"CUDA_VISIBLE_DEVICES", ""},
                      {"HIP_VISIBLE_DEVICES", "-1"},
                      {"GPU_DEVICE_ORDINAL", "-1"},
                      {"ZE_AFFINITY_MASK", "9999"}};
  const Vendor vendor = gpu != nullptr ? arch_of(*gpu).vendor : Vendor::cpu;
  if (vendor == Vendor::nvidia) {
    variables["CUDA_VISIBLE_DEVICES"] = gpu->uuid;
    variables.erase("HIP_VISIBLE_DEVICES");  // Some libraries refuse to start where the two disagree.
  } else if (vendor == Vendor::amd) {
    const std::string list = get_env("HIP_VISIBLE_DEVICES").value_or(get_env("CUDA_VISIBLE_DEVICES").value_or(""));
    variables["HIP_VISIBLE_DEVICES"] = variables["CUDA_VISIBLE_DEVICES"] = entry_for(*gpu, split(list, ','));
    variables["GPU_DEVICE_ORDINAL"] = variables["HIP_VISIBLE_DEVICES"];  // AMD's OpenCL heeds no other.
  } else if (vendor == Vendor::intel) {
    // A mask has no order of its own.
    Strings mask = split(get_env("ZE_AFFINITY_MASK").value_or(""), ',');
    std::ranges::sort(mask, {}, [](const std::string& entry) { return parse_number(trim(entry)); });
    variables["ZE_AFFINITY_MASK"] = entry_for(*gpu, mask);
  }
  for (const Device* companion : companions) {
    for (const auto& [name, value] : show_only(companion)) {
      if (variables[name] != value) variables[name] += ',' + value;
    }
  }
  return variables;
}

}  // namespace fleet
