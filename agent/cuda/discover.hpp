#pragma once

#include <string>
#include <vector>

#include "shared/arch/device.hpp"

namespace fleet {

struct Discovery {
  std::vector<Device> devices;
  /// Why there are none.
  std::string absence;
};

/// The NVIDIA devices that CUDA_VISIBLE_DEVICES leaves visible. It makes no context on any of them.
Discovery discover_cuda_devices();

}  // namespace fleet
