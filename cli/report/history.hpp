#pragma once

#include "cli/report/benchmarks.hpp"
#include "shared/perf/timeline.hpp"

namespace fleet {

/// Each series with a sketch of each segment, and what was found in it.
std::string format_history(const std::vector<Series>& all, const Painter& paint);

}  // namespace fleet
