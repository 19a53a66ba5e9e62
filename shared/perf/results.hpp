#pragma once

#include "shared/perf/benchmark.hpp"
#include "shared/perf/decision.hpp"

namespace fleet {

/// Whether a number of microseconds can be a call's time.
bool is_time(double microseconds);
/// Whether there is a process, and each has samples that are all times.
bool are_times(const Processes& processes);

// The rest take processes for which are_times() holds.

Values process_medians(const Processes& processes);
TimingSummary summarise(const Processes& processes);
/// Fills in the base's summary, the verdict, the change and the tests.
void record_decision(BenchmarkResult& result, const Processes& base, const Processes& head, const Decision& decision);

/// "+5.1%"
std::string format_change(double change);
/// "+4.6% to +5.7%"
std::string format_interval(const std::array<double, 2>& interval);
/// "12.3 us", "4.56 ms"
std::string format_time(double microseconds);

}  // namespace fleet
