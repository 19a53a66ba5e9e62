#pragma once

#include "agent/devices/counters.hpp"
#include "shared/perf/benchmark.hpp"

namespace fleet {

// Read through NVML, which is only ever asked and never told. A device that it does not know tells nothing.

CardState read_card_state(const Device& device);

/// It is `unknown` where a process is there and the device tells no load, as a MIG instance does not.
enum class Occupancy : std::uint8_t { vacant, idle, unknown, busy };

/// Whether any process has a context on the device, and if so, whether a kernel has run within the last second or so.
Occupancy read_occupancy(const Device& device);

/// The share of the last moment in which a kernel ran, from 0 to 1.
std::optional<double> read_nvidia_load(const Device& device);

/// Xids are collected from the first call on, and each is returned once.
ErrorCounters read_nvidia_errors(const Device& device);

}  // namespace fleet
