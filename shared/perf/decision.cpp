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
/// The same for paired rounds, where it is a share of the time and some microseconds for the launch.
constexpr double kPairedStray = 0.012;
constexpr double kPairedStrayMicroseconds = 0.1;
/// Where rounds differ by no more than this and their own turns explain, those turns count as further evidence.
constexpr double kCalm = 0.0015;
constexpr double kDegreesFromTurns = 3;
/// A tuner that chooses badly in half of its processes gets by so many one time in 64.
constexpr std::size_t kFewestSelfTuning = 6;
/// Even a mean of all calls must do without the odd one that met a hiccup.
constexpr double kHiccups = 0.03;
/// A process this far from the median of the others, and far beyond their spread, met with something that they did not.
constexpr double kOutlying = 0.12;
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

/// At most one in five.
Values without_outliers(Values logs) {
  const double middle = median_of(logs);
  const auto distance = [&](double value) { return std::fabs(value - middle); };
  Values distances;
  for (const double value : logs) distances.push_back(distance(value));
  const double reach = std::max(kOutlying, 9 * median_of(distances));
  for (std::size_t allowed = logs.size() / 5; allowed > 0; --allowed) {
    const auto farthest = std::ranges::max_element(logs, {}, distance);
    if (distance(*farthest) > reach) logs.erase(farthest);
  }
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

/// Each process's time, as a logarithm and without outliers, and the change that they give.
struct Evidence {
  Values before;
  Values after;
  Estimate change;
  double stray = kStrayOverLooks;

  bool lies_above(double least) const {
    const double gap = std::ranges::min(after) - std::ranges::max(before);
    return before.size() + after.size() > 2 && gap >= std::max(least, 2 * kStray);
  }

  /// Processes that differ widely widen the interval, however far all of them lie above the base's.
  bool looks_slower(double least) const {
    return change.value - change.margin(kIntervalTail) >= least || lies_above(least);
  }
};

Evidence weigh_apart(std::span<const RoundTimes> rounds, double RoundTimes::* base, double RoundTimes::* head) {
  Values before;
  Values after;
  for (const RoundTimes& round : rounds) {
    before.push_back(std::log(round.*base));
    after.push_back(std::log(round.*head));
  }
  before = without_outliers(std::move(before));
  after = without_outliers(std::move(after));
  return {before, after, difference(estimate_mean(before), estimate_mean(after))};
}

/// An op that is very slow in a few of its calls looks unchanged in the usual ones.
const Evidence& heed_slow_calls(const Evidence& usual, const Evidence& whole, double least) {
  return whole.lies_above(least) && !usual.looks_slower(least) ? whole : usual;
}

/// Each head is measured by its own base, which cancels the drift of the card's clock.
Evidence weigh_paired(std::span<const RoundTimes> rounds) {
  Values changes;
  Values variances;
  for (const RoundTimes& round : rounds) {
    changes.push_back(std::log(round.head / round.base));
    variances.push_back(round.variance);
  }
  changes = without_outliers(std::move(changes));
  const double within = median_of(variances);
  Estimate change = estimate_mean(changes);
  change.error = std::max(change.error, std::sqrt(within / static_cast<double>(changes.size())));
  if (variance_of(changes) <= (2 * within) + (kCalm * kCalm)) change.degrees += kDegreesFromTurns;
  // What moves one turn could move a whole process.
  const double of_turns = 2 * std::sqrt(kTurns * within);
  return {Values(rounds.size()), changes, change,
          std::max(kPairedStray + (kPairedStrayMicroseconds / rounds.front().base), of_turns)};
}

/// What `wanted` processes a side would give, if they were like those so far.
Estimate project(const Estimate& change, std::size_t processes, std::size_t wanted) {
  const auto count = static_cast<double>(wanted);
  return {change.value, change.error * std::sqrt(static_cast<double>(processes) / count), (2 * count) - 2};
}

Decision conclude(SpeedVerdict verdict, const Evidence& evidence, std::size_t base, std::size_t head, Stakes stakes) {
  const Estimate& change = evidence.change;
  const std::size_t processes = std::min(base, head);
  const bool had_outliers = evidence.before.size() + evidence.after.size() < base + head;
  // The outliers may be the very change, as with a kernel that has become slow now and then.
  if (verdict == SpeedVerdict::same && had_outliers) return {SpeedVerdict::inconclusive, change, true};
  const double least = std::log1p(stakes.min_effect);
  if (verdict != SpeedVerdict::inconclusive || !evidence.looks_slower(least)) return {verdict, change};
  constexpr std::size_t kMostAdvised = 1000;
  std::size_t needed = std::max(processes + 1, kFewestProcesses);
  while (needed < kMostAdvised && judge(project(change, processes, needed), needed, needed, least, allowance(stakes),
                                        kStray) != SpeedVerdict::slower)
    ++needed;
  return {verdict, change, false, needed};
}

bool is_worth_more(const Evidence& evidence, std::size_t processes, double least, Stakes stakes) {
  const Estimate& change = evidence.change;
  const double size = std::fabs(change.value);
  if (processes == kConfirmationLimit) return false;
  if (evidence.looks_slower(least)) return true;
  if (processes == kUsualLimit) return size >= 0.9 * least && size > change.margin(kIntervalTail);

  const auto projected = [&](std::size_t limit) { return project(change, processes, limit); };
  const double provable = projected(kConfirmationLimit).margin(allowance(stakes) * share_of_look(kConfirmationLimit));
  return size + projected(kUsualLimit).margin(kIntervalTail) < least || size + change.margin(kFutility) >= provable;
}

Values process_means(const Processes& processes) {
  Values means;
  for (const Values& samples : processes) means.push_back(trimmed_mean_of(samples, kHiccups));
  return means;
}

/// A lone process cannot show how processes differ, so it is taken to be a stray.
Estimate estimate_side(const Processes& side, const Values& medians) {
  if (side.size() > 1) return estimate_mean(medians);
  const double within = variance_of(logarithms(side.front())) / static_cast<double>(side.front().size());
  return {medians.front(), std::sqrt((kStray * kStray) + within), kInfinity};
}

/// Two or three processes leave a t-test nearly blind. But if the two that lie closest would prove a change alone, more
/// processes must not prove less.
bool lie_far_apart(const Values& base, const Values& head, double least, double level) {
  const double gap =
      std::max(std::ranges::min(head) - std::ranges::max(base), std::ranges::min(base) - std::ranges::max(head));
  const auto spread = [](const Values& side) { return std::max(kStray * kStray, variance_of(side)); };
  return gap >= least && normal_tail(gap / std::sqrt(spread(base) + spread(head))) < level;
}

}  // namespace

RoundTimes sum_up_round(const Values& base, const Values& head, Steadiness steadiness) {
  // A device's own clock has few outliers, and a kernel with two speeds needs the mean of both.
  const double trim = steadiness == Steadiness::paired ? 0.1 : 0.25;
  const std::size_t turns = std::min({kTurns, base.size(), head.size()});
  Values changes;
  for (std::size_t turn = 0; turn < turns; ++turn) {
    const auto time_in = [&](const Values& samples) {
      const auto at = [&](std::size_t part) {
        return samples.begin() + static_cast<std::ptrdiff_t>(part * samples.size() / turns);
      };
      return trimmed_mean_of({at(turn), at(turn + 1)}, trim);
    };
    changes.push_back(std::log(time_in(head) / time_in(base)));
  }
  return {trimmed_mean_of(base, trim), trimmed_mean_of(head, trim), variance_of(changes) / static_cast<double>(turns),
          trimmed_mean_of(base, kHiccups), trimmed_mean_of(head, kHiccups)};
}

std::size_t rounds_to_next_look(std::size_t done) {
  const auto* next = std::ranges::upper_bound(kLooks, done);
  return next != kLooks.end() ? *next - done : 1;
}

std::optional<Decision> decide_sequentially(std::span<const RoundTimes> rounds, Steadiness steadiness, Stakes stakes) {
  const std::size_t processes = rounds.size();
  if (std::ranges::find(kLooks, processes) == kLooks.end()) return std::nullopt;
  const double least = std::log1p(stakes.min_effect);
  const Evidence usual = steadiness == Steadiness::paired ? weigh_paired(rounds)
                                                          : weigh_apart(rounds, &RoundTimes::base, &RoundTimes::head);
  const Evidence whole = weigh_apart(rounds, &RoundTimes::whole_base, &RoundTimes::whole_head);
  const Evidence& evidence = heed_slow_calls(usual, whole, least);
  const SpeedVerdict verdict =
      judge(evidence.change, processes, processes, least, allowance(stakes) * share_of_look(processes), evidence.stray);
  const bool is_change = verdict == SpeedVerdict::slower || verdict == SpeedVerdict::faster;
  if (!is_change && steadiness == Steadiness::self_tuning && processes < kFewestSelfTuning) return std::nullopt;
  if (verdict == SpeedVerdict::inconclusive && is_worth_more(evidence, processes, least, stakes)) return std::nullopt;
  return conclude(verdict, evidence, processes, processes, stakes);
}

Decision decide_once(const Processes& base, const Processes& head, Stakes stakes) {
  const double least = std::log1p(stakes.min_effect);
  const auto weigh = [&](Values (*sum_up)(const Processes&)) {
    const Values before = without_outliers(logarithms(sum_up(base)));
    const Values after = without_outliers(logarithms(sum_up(head)));
    return Evidence{before, after, difference(estimate_side(base, before), estimate_side(head, after))};
  };
  const Evidence usual = weigh(process_medians);
  const Evidence whole = weigh(process_means);
  const Evidence& evidence = heed_slow_calls(usual, whole, least);
  const Estimate& change = evidence.change;
  SpeedVerdict verdict = judge(change, base.size(), head.size(), least, allowance(stakes), kStray);
  if (base.size() + head.size() > 2 && lie_far_apart(evidence.before, evidence.after, least, allowance(stakes)))
    verdict = change.value > 0 ? SpeedVerdict::slower : SpeedVerdict::faster;
  return conclude(verdict, evidence, base.size(), head.size(), stakes);
}

}  // namespace fleet
