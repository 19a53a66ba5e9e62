#pragma once

#include <span>

#include "shared/perf/benchmark.hpp"

namespace fleet {

/// Gives a bound to each of one cell's benchmarks that has a `scaling`, where its throughput and the others' tell.
void find_bottlenecks(std::span<BenchmarkResult> benchmarks);

}  // namespace fleet
