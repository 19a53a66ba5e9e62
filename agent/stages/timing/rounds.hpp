#pragma once

#include "agent/stages/timing/exclusive_use.hpp"
#include "agent/stages/timing/measurement.hpp"

namespace fleet {

/// Times benchmarks in rounds, until each has its answer. A round is one fresh process of the head and one of the base,
/// which take turns at going first. `base` is null if no measurement is compared. Throws BenchmarkFault.
void time_in_rounds(const Cell& cell, const Code* base, std::span<Measurement> measurements, ExclusiveUse& device);

}  // namespace fleet
