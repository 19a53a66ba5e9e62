#include "shared/perf/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fleet {
namespace {

Values pooled(const Processes& processes) {
  Values all;
  for (const Values& samples : processes) all.insert(all.end(), samples.begin(), samples.end());
  return all;
}

/// With two processes a side, the end of an interval can be past what a double holds.
double as_change(double logarithm) {
  return std::expm1(std::min(logarithm, 100.0));
}

}  // namespace

bool is_time(double microseconds) {
  return microseconds >= 1e-12 && microseconds <= 1e15;
}

bool are_times(const Processes& processes) {
  return !processes.empty() && std::ranges::all_of(processes, [](const Values& samples) {
    return !samples.empty() && std::ranges::all_of(samples, is_time);
  });
}

Values process_medians(const Processes& processes) {
  Values medians;
  for (const Values& samples : processes) medians.push_back(median_of(samples));
  return medians;
}

TimingSummary summarise(const Processes& processes) {
  Values all = pooled(processes);
  std::ranges::sort(all);
  return {.processes = static_cast<int>(processes.size()),
          .samples = std::ssize(all),
          .median = quantile_of_sorted(all, 0.5),
          .mean = mean_of(all),
          .deviation = std::sqrt(variance_of(all)),
          .min = all.front(),
          .p5 = quantile_of_sorted(all, 0.05),
          .p25 = quantile_of_sorted(all, 0.25),
          .p75 = quantile_of_sorted(all, 0.75),
          .p95 = quantile_of_sorted(all, 0.95),
          .p99 = quantile_of_sorted(all, 0.99),
          .max = all.back()};
}

void record_decision(BenchmarkResult& result, const Processes& base, const Processes& head, const Decision& decision) {
  const Estimate& change = decision.change;
  const double margin = change.margin(kIntervalTail);
  result.base = summarise(base);
  result.base_state = BaseState::compared;
  result.verdict = decision.verdict;
  result.change = as_change(change.value);
  result.interval = {{as_change(change.value - margin), as_change(change.value + margin)}};
  result.p_value = change.p_value();
  const Values before = pooled(base);
  const Values after = pooled(head);
  result.mann_whitney_p = mann_whitney_p(before, after);
  result.cohens_d = cohens_d(before, after);
  result.looks_slower = decision.processes_needed.has_value();
  if (decision.processes_needed) {
    result.reason = fmt::format("it looks slower, but that is not proved; about {} processes a side would settle it",
                                *decision.processes_needed);
  } else if (decision.has_outlier) {
    result.reason = "a process lay far from the others and was left out, so it may be slower now and then";
  } else if (decision.verdict == SpeedVerdict::inconclusive) {
    result.reason = fmt::format("a change of {:g}% can be neither proved nor ruled out", 100 * result.min_effect);
  }
}

std::string format_change(double change) {
  return fmt::format("{:+.1f}%", 100 * change);
}

std::string format_interval(const std::array<double, 2>& interval) {
  return format_change(interval[0]) + " to " + format_change(interval[1]);
}

std::string format_time(double microseconds) {
  if (microseconds < 0.9995) return fmt::format("{:.3g} ns", microseconds * 1e3);
  if (microseconds < 999.5) return fmt::format("{:.3g} us", microseconds);
  return microseconds < 999'500 ? fmt::format("{:.3g} ms", microseconds / 1e3)
                                : fmt::format("{:.2f} s", microseconds / 1e6);
}

}  // namespace fleet
