#pragma once

#include "agent/devices/discovery.hpp"

namespace fleet {

/// Why a GPU of this machine is not among the devices that were found. Empty if there is no such GPU, or if its
/// vendor's variable hides all. Graphics built into a CPU do not count.
std::string explain_unusable_gpu(const Discovery& found);

}  // namespace fleet
