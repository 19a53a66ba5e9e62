#pragma once

#include <functional>

#include "shared/protocol/runs.hpp"

namespace fleet {

/// "GPU time: 41.0 s; start-up 9.0, compiling 20.0, waiting 8.0, kernels 4.0"
std::string describe(const GpuSeconds& seconds);
/// "Reused: 3 of 8 cells, from run 12". Empty if none was.
std::string describe_reuse(const RunReport& run, const std::function<std::string(std::int64_t)>& name_run);

}  // namespace fleet
