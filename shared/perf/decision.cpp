#include "shared/perf/decision.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "shared/perf/results.hpp"
#include "shared/stats/distributions.hpp"

namespace fleet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Below the 0.05% and 1% that are promised, since process medians are not quite normal.
constexpr double kAlarmsPerBenchmark = 0.0001;
constexpr double kAlarmsPerReport = 0.005;

constexpr std::size_t kUsualLimit = 20;
/// Only a change that looks real at the usual limit gets this second round.
constexpr std::size_t kConfirmationLimit = 40;
constexpr std::array<std::size_t, 10> kLooks{kFewestProcesses, 4, 5, 6, 8, 10, 12, 15, kUsualLimit, kConfirmationLimit};

/// How far one process can stray. Some kernels have two speeds, and a few processes may each show only one of them.
constexpr double kStray = 0.05;
/// Every look is one more chance for such a streak, and waiting it out costs only another look.
constexpr double kStrayOverLooks = 0.07;
/// Sampling is given up when the chance of a change that it could prove is below this.
constexpr double kFutility = 0.1;

/// The chance of a false alarm that one benchmark may spend in one direction.
double allowance(Stakes stakes) {
  const auto benchmarks = static_cast<double>(std::max<std::size_t>(stakes.benchmarks, 1));
  return std::min(kAlarmsPerBenchmark, kAlarmsPerReport / benchmarks) / 2;
}

/// The shares add up to one. Late looks get most, since large changes need little.
double share_of_look(std::size_t processes) {
  std::size_t total = 0;
  for (const std::size_t look : kLooks) total += look * look;
  return static_cast<double>(processes * processes) / static_cast<double>(total);
}

Values logarithms(std::span<const double> values) {
  Values logs;
  for (const double value : values) logs.push_back(std::log(value));
  return logs;
}

SpeedVerdict judge(const Estimate& change, std::size_t base, std::size_t head, double least, double level,
                   double stray) {
  const double size = std::fabs(change.value);
  if (size >= least) {
    const double stray_error = stray * std::hypot(1 / static_cast<double>(base), 1 / static_cast<double>(head));
    if (change.p_value() / 2 >= level || normal_tail(size / stray_error) >= level) return SpeedVerdict::inconclusive;
    return change.value > 0 ? SpeedVerdict::slower : SpeedVerdict::faster;
  }
  const bool same = std::min(base, head) >= kFewestProcesses && size + change.margin(kIntervalTail) < least;
  return same ? SpeedVerdict::same : SpeedVerdict::inconclusive;
}

bool is_worth_more(const Estimate& change, std::size_t processes, double least, Stakes stakes) {
  const double size = std::fabs(change.value);
  if (processes == kConfirmationLimit) return false;
  if (processes == kUsualLimit) return size >= 0.9 * least && size > change.margin(kIntervalTail);

  const auto projected = [&](std::size_t limit) {
    const auto count = static_cast<double>(limit);
    return Estimate{size, change.error * std::sqrt(static_cast<double>(processes) / count), (2 * count) - 2};
  };
  const double provable = projected(kConfirmationLimit).margin(allowance(stakes) * share_of_look(kConfirmationLimit));
  return size + projected(kUsualLimit).margin(kIntervalTail) < least || size + change.margin(kFutility) >= provable;
}

/// A lone process cannot show how processes differ, so it is taken to be a stray.
Estimate estimate_side(const Processes& side) {
  const Values medians = logarithms(process_medians(side));
  if (side.size() > 1) return estimate_mean(medians);
  const double within = variance_of(logarithms(side.front())) / static_cast<double>(side.front().size());
  return {medians.front(), std::sqrt((kStray * kStray) + within), kInfinity};
}

}  // namespace

std::optional<Decision> decide_sequentially(std::span<const double> base, std::span<const double> head, Stakes stakes) {
  const std::size_t processes = head.size();
  if (std::ranges::find(kLooks, processes) == kLooks.end()) return std::nullopt;
  const double least = std::log1p(stakes.min_effect);
  const Estimate change = difference(estimate_mean(logarithms(base)), estimate_mean(logarithms(head)));
  const SpeedVerdict verdict =
      judge(change, base.size(), processes, least, allowance(stakes) * share_of_look(processes), kStrayOverLooks);
  if (verdict == SpeedVerdict::inconclusive && is_worth_more(change, processes, least, stakes)) return std::nullopt;
  return Decision{verdict, change};
}

Decision decide_once(const Processes& base, const Processes& head, Stakes stakes) {
  const Estimate change = difference(estimate_side(base), estimate_side(head));
  return {judge(change, base.size(), head.size(), std::log1p(stakes.min_effect), allowance(stakes), kStray), change};
}

}  // namespace fleet
