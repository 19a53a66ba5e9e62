#pragma once

#include "shared/arch/device.hpp"
#include "shared/base/environment.hpp"

namespace fleet {

struct Discovery {
  std::vector<Device> devices;
  /// By API: why it offers no GPU, or why one of its GPUs is left out.
  Variables absences;
  FLEET_MEMBERS(devices, absences);
};

/// The GPUs that each vendor's own variables leave visible, and then the CPU. A card that two APIs see is there once.
/// Each runtime is asked in a process of its own, so that a broken one costs only its devices.
Discovery discover_devices();
/// What such a process prints.
Discovery discover_through(Api api);

/// Joins what OpenCL sees to `devices`, whose last is the CPU. OpenCL may well show an NVIDIA or AMD card that its
/// vendor's variables hide, so it enrols only Intel's by itself.
void add_opencl(const Device& seen, std::vector<Device>& devices);

/// The variables that show a program this GPU alone, or with null, none.
Variables show_only(const Device* gpu, const std::vector<const Device*>& companions = {});

}  // namespace fleet
