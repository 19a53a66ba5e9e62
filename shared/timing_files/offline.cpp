#include "shared/timing_files/offline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shared/perf/results.hpp"

namespace fleet {
namespace {

constexpr double kFewestCalls = 10;

struct Pair {
  std::optional<FiledBenchmark> base;
  std::optional<FiledBenchmark> head;
  BenchmarkResult result;
  /// Its own program leaves it out on both sides, as NVBench does with settings that make no sense together.
  bool is_skipped() const { return head && head->is_skipped && (!base || base->is_skipped); }
};

void pool(std::optional<FiledBenchmark>& side, const FiledBenchmark& more) {
  if (!side) {
    side = more;
    return;
  }
  side->processes.insert(side->processes.end(), more.processes.begin(), more.processes.end());
  for (const auto& timer : more.timers) append_unique(side->timers, timer);
  side->calls += more.calls;
  side->is_mean = side->is_mean || more.is_mean;
  side->is_skipped = side->is_skipped && more.is_skipped;
  if (side->fault.empty()) side->fault = more.fault;
}

/// A file that is added to carries old rows along. Each counts once, and one that the base has is not the head's.
class Stamps {
 public:
  bool is_first(const FiledBenchmark& each) {
    return each.stamp.empty() || seen_.emplace(each.name, each.stamp).second;
  }

 private:
  std::set<std::pair<std::string, std::string>> seen_;
};

/// In the head's order, and then those that only the base has. Those that the head only carries along are counted.
std::vector<Pair> pair_by_name(const std::vector<FiledBenchmark>& base, const std::vector<FiledBenchmark>& head,
                               std::size_t& carried_along) {
  std::vector<Pair> pairs;
  std::map<std::string, std::size_t> places;
  const auto pair_of = [&](const std::string& name) -> Pair& {
    const auto [place, is_new] = places.emplace(name, pairs.size());
    if (is_new) pairs.push_back({.result = {.name = name, .verdict = SpeedVerdict::inconclusive}});
    return pairs[place->second];
  };
  for (const FiledBenchmark& each : head) pair_of(each.name);
  const std::size_t named_by_head = pairs.size();
  Stamps stamps;
  for (const FiledBenchmark& each : base) {
    if (stamps.is_first(each)) pool(pair_of(each.name).base, each);
  }
  for (const FiledBenchmark& each : head) {
    if (stamps.is_first(each)) pool(pair_of(each.name).head, each);
  }
  carried_along =
      std::erase_if(pairs, [&](const Pair& pair) { return !pair.head && places.at(pair.result.name) < named_by_head; });
  return pairs;
}

/// A benchmark that has times on both sides.
struct Contest {
  FiledBenchmark& base;
  FiledBenchmark& head;
  BenchmarkResult& result;
  bool too_few = false;

  /// A mean lies above the median of the same times, so one must never stand against the other.
  void use_means_alike() {
    if (!base.is_mean && !head.is_mean) return;
    for (FiledBenchmark* side : {&base, &head}) {
      for (Values& samples : side->processes) samples = {mean_of(samples)};
    }
  }

  void decide(std::size_t undecided) {
    Decision decision = decide_once(base.processes, head.processes, {result.min_effect, undecided});
    const std::size_t processes = std::min(base.processes.size(), head.processes.size());
    too_few = std::min(base.calls, head.calls) < kFewestCalls &&
              (decision.verdict == SpeedVerdict::same || processes < kFewestProcesses);
    if (too_few) decision.verdict = SpeedVerdict::inconclusive;
    result.reason.clear();
    record_decision(result, base.processes, head.processes, decision);
    if (too_few) result.reason = fmt::format("too few samples: each side needs {:g} timed calls", kFewestCalls);
  }

  void add_notes() {
    const std::size_t processes = std::min(base.processes.size(), head.processes.size());
    if (processes < kFewestProcesses) {
      result.notes.push_back(fmt::format(
          "with {} on a side, only a large change can be told from how processes differ, and none can be ruled out; "
          "give {} or more a side",
          processes == 1 ? "one process" : "two processes", kFewestProcesses));
    }
    if (base.is_mean || head.is_mean)
      result.notes.emplace_back("means are compared, since a file has no samples beside it");
    if (head.is_rate) result.notes.emplace_back("the file gives a rate, so these are the times of one unit of it");
    if (!base.product.empty() && !head.product.empty() && base.product != head.product)
      result.notes.push_back(fmt::format("the base was timed on {} and the head on {}", base.product, head.product));
  }
};

std::optional<Contest> examine(Pair& pair, std::optional<double> min_effect) {
  BenchmarkResult& result = pair.result;
  if (pair.base && pair.base->fault.empty()) result.base = summarise(pair.base->processes);
  if (!pair.head || !pair.head->fault.empty()) {
    result.reason = pair.head ? "at the head, " + pair.head->fault : "it is missing from the head";
    return std::nullopt;
  }
  Strings timers = pair.base ? pair.base->timers : Strings{};
  for (const auto& timer : pair.head->timers) append_unique(timers, timer);
  if (timers.size() > 1) {
    result.reason = "times by different timers cannot be compared: " + join(timers);
    return std::nullopt;
  }
  result.min_effect = min_effect.value_or(std::min(pair.head->min_effect.value_or(kDefaultMinEffect),
                                                   pair.base ? pair.base->min_effect.value_or(kDefaultMinEffect) : 1));
  std::optional<Contest> contest;
  if (!pair.base || !pair.base->fault.empty()) {
    result.base_state = pair.base ? BaseState::broken : BaseState::absent;
    result.reason = pair.base ? "at the base, " + pair.base->fault : "it is missing from the base";
  } else if (pair.base->parameters != pair.head->parameters) {
    result.base_state = BaseState::changed;
    result.reason = "the base gave it other parameters";
  } else {
    contest.emplace(*pair.base, *pair.head, result).use_means_alike();
    contest->add_notes();
  }
  result.head = summarise(pair.head->processes);
  return contest;
}

bool has_changed(const BenchmarkResult& result) {
  return result.verdict == SpeedVerdict::slower || result.verdict == SpeedVerdict::faster;
}

/// Holm's procedure: each change that is proved leaves more of the allowance to the rest.
void decide_all(std::vector<Contest>& contests) {
  for (std::size_t undecided = contests.size(), before = 0; undecided != before;) {
    before = std::exchange(undecided, 0);
    for (Contest& contest : contests) {
      if (!has_changed(contest.result)) contest.decide(before);
      undecided += has_changed(contest.result) ? 0 : 1;
    }
  }
}

}  // namespace

OfflineReport compare_offline(const std::vector<FiledBenchmark>& base, const std::vector<FiledBenchmark>& head,
                              std::optional<double> min_effect) {
  OfflineReport report;
  std::vector<Pair> pairs = pair_by_name(base, head, report.carried_along);
  std::vector<Contest> contests;
  for (Pair& pair : pairs) {
    if (const auto contest = examine(pair, min_effect)) contests.push_back(*contest);
  }
  decide_all(contests);

  std::size_t slower = 0;
  std::size_t untimed = 0;
  for (Pair& pair : pairs) {
    slower += pair.result.verdict == SpeedVerdict::slower ? 1 : 0;
    untimed += pair.result.head || pair.is_skipped() ? 0 : 1;
    report.benchmarks.push_back(std::move(pair.result));
  }
  if (slower > 0) {
    report.status = RunStatus::failed;
    report.reason = count_of(slower, "slower benchmark");
  } else if (untimed > 0 || contests.empty()) {
    report.status = RunStatus::incomplete;
    report.reason = untimed > 0 ? "the head has no usable time for " + count_of(untimed, "benchmark")
                                : "no benchmark has times on both sides";
  } else if (const auto suspect = std::ranges::find_if(report.benchmarks, &BenchmarkResult::looks_slower);
             suspect != report.benchmarks.end()) {
    report.status = RunStatus::incomplete;
    report.reason = fmt::format("benchmark {}: {}", abridged(suspect->name, 200), suspect->reason);
  } else if (std::ranges::any_of(contests, &Contest::too_few)) {
    report.status = RunStatus::incomplete;
    report.reason = "a benchmark has too few samples";
  }
  return report;
}

}  // namespace fleet
