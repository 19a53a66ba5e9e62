#pragma once

#include "shared/perf/benchmark.hpp"

namespace fleet {

/// What each process of one side has launched.
using KernelsOfProcesses = std::vector<std::vector<KernelTime>>;

/// Sets the two sides' kernels beside each other by name. `base` is empty where there is none.
std::vector<KernelPair> pair_kernels(const KernelsOfProcesses& base, const KernelsOfProcesses& head);

const std::string& name_of(const KernelPair& kernel);

/// "-" for a side that does not launch it.
std::string format_time(const std::optional<KernelTime>& kernel);

/// The few kernels that account for most of a benchmark's change, or whose launches changed.
std::vector<KernelPair> kernels_to_blame(const BenchmarkResult& benchmark);

}  // namespace fleet
