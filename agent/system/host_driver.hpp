#pragma once

#include <vector>

#include "shared/base/files.hpp"

namespace fleet {

/// The libraries of NVIDIA's driver, which must match the host's kernel, so that no image can bring its own. AMD's and
/// Intel's runtimes do not have to.
std::vector<fs::path> find_driver_libraries();

}  // namespace fleet
