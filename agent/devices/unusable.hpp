#pragma once

#include "agent/devices/discovery.hpp"

namespace fleet {

/// For each vendor, a card of this machine that is not among the devices that were found, unless the vendor's variable
/// hides it. Graphics built into a CPU count only where ROCm is installed for them and no GPU works.
std::vector<UnusableGpu> find_unusable_gpus(const Discovery& found);

}  // namespace fleet
