#pragma once

#include "agent/stages/timing/measurement.hpp"

namespace fleet {

// What a time is set against. One that cannot be had costs only a note. Each needs the results' head summaries.

/// Whether add_speedups() needs the device to itself.
bool rival_uses_device(const Cell& cell);
void add_speedups(const Cell& cell, std::span<Measurement> measurements);
/// Rooflines, and with several sizes, the throughputs that find_bottlenecks() takes. Needs the device to itself.
void add_rates(const Cell& cell, std::span<Measurement> measurements, bool has_several_sizes);

}  // namespace fleet
