#pragma once

#include "agent/stages/timing/measurement.hpp"

namespace fleet {

// What a time is set against. One that cannot be had costs only a note. Each needs the results' head summaries.

/// Whether add_speedups() needs the device to itself.
bool rival_uses_device(const Cell& cell);
void add_speedups(const Cell& cell, std::span<Measurement> measurements);
/// Needs the device to itself.
void add_rooflines(const Cell& cell, std::span<Measurement> measurements);
/// Needs the device to itself. It leaves the bounds to find_bottlenecks().
void add_throughputs(const Cell& cell, std::span<Measurement> measurements);

}  // namespace fleet
