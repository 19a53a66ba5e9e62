#pragma once

#include "agent/stages/base/base.hpp"

namespace fleet {

/// Times the benchmarks of a cell whose cases passed, against `base` unless that is null, and adds what it finds to
/// `outcome`. Throws Stopped, or any other exception for a fault of the machine.
void run_benchmarks(const Cell& cell, Base* base, Host& host, Outcome& outcome);

}  // namespace fleet
