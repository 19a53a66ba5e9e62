#include "cli/commands/bisect_slowdown.hpp"

#include <fmt/core.h>

#include <cmath>

#include "cli/report/benchmarks.hpp"
#include "cli/report/summary.hpp"
#include "shared/perf/bisection.hpp"
#include "shared/perf/results.hpp"

namespace fleet {
namespace {

/// One benchmark of one run.
struct Reading {
  CellReport cell;
  BenchmarkResult benchmark;

  std::string title() const { return title_of(cell) + " " + benchmark.name; }
  std::string describe_change() const {
    return fmt::format("{} ({})", format_change(benchmark.change.value_or(0)),
                       format_interval(benchmark.interval.value_or(std::array<double, 2>{})));
  }
};

/// The benchmark that slowed most, or failing that, that changed most. Nothing if none was compared.
std::optional<Reading> find_worst(const RunReport& run) {
  const auto rank = [](const BenchmarkResult& each) {
    return std::pair(each.verdict == SpeedVerdict::slower, each.change);
  };
  std::optional<Reading> worst;
  for (const CellReport& cell : run.cells) {
    for (const BenchmarkResult& benchmark : cell.result.benchmarks) {
      if (benchmark.change && (!worst || rank(benchmark) > rank(worst->benchmark))) worst = {cell, benchmark};
    }
  }
  return worst;
}

std::string explain_absence(const RunReport& run) {
  for (const CellReport& cell : run.cells) {
    if (!cell.result.reason.empty()) return title_of(cell) + ": " + cell.result.reason;
    if (!cell.result.benchmarks.empty()) return title_of(cell) + ": " + cell.result.benchmarks.front().reason;
  }
  return run.reason.empty() ? "it has no benchmark" : run.reason;
}

Bisection::Answer time_commit(CommitSearch& search, std::size_t commit, const Selection& selection, double half) {
  const RunReport run = search.run(commit, selection, 0);
  const std::optional<Reading> reading = find_worst(run);
  if (!reading) {
    search.say(fmt::format("{}  skipped  {}", search.name(commit), join(split(explain_absence(run), '\n'), "; ")));
    return Bisection::Answer::untestable;
  }
  const bool slow = reading->benchmark.change >= half;
  search.say(fmt::format("{}  {}     {}", search.name(commit), slow ? "slow" : "fast", reading->describe_change()));
  return slow ? Bisection::Answer::bad : Bisection::Answer::good;
}

/// One wrong turn leads to an innocent commit, so none is blamed unless it is slower than the one before it.
int confirm_slowdown(CommitSearch& search, std::size_t fast, std::size_t slow, const Selection& selection) {
  const std::optional<Reading> reading = find_worst(search.run(slow, selection, fast));
  if (reading) search.note({{"benchmark", reading->benchmark}});
  if (!reading || reading->benchmark.verdict != SpeedVerdict::slower) {
    return search.give_up(
        fmt::format("the search ended at {}, which is not shown to be slower than {}; the time may have crept up "
                    "over many commits",
                    search.name(slow), search.name(fast)));
  }
  return search.blame(fast, slow, fmt::format("made {} slower, by {}", reading->title(), reading->describe_change()),
                      "could not be timed");
}

}  // namespace

bool has_slowdown(const RunReport& run) {
  const std::optional<Reading> worst = find_worst(run);
  return worst && worst->benchmark.verdict == SpeedVerdict::slower;
}

int bisect_slowdown(CommitSearch& search, const RunReport& whole) {
  search.note({{"kind", "slowdown"}});
  const std::optional<Reading> worst = find_worst(whole);
  if (!worst) return search.give_up("the two commits cannot be compared: " + explain_absence(whole));
  if (worst->benchmark.verdict != SpeedVerdict::slower)
    return search.give_up(fmt::format("no benchmark is slower at the bad commit; the most is {}, {}", worst->title(),
                                      worst->describe_change()));
  search.say(fmt::format("Looking for the {} of {} among {}", worst->describe_change(), worst->title(),
                         count_of(search.last(), "commit")));
  search.note({{"op", worst->cell.op},
               {"dtype", worst->cell.dtype},
               {"arch", worst->cell.arch},
               {"total_change", worst->benchmark.change}});

  // Each commit has all of the change or none, so half of it parts them best, and with the fewest processes.
  const double half = std::min(std::sqrt(1 + worst->benchmark.change.value_or(0)) - 1, 0.5);
  Selection selection{.ops = {worst->cell.op},
                      .dtypes = {name_of(worst->cell.dtype)},
                      .archs = {worst->cell.arch},
                      .benchmarks = {.names = {worst->benchmark.name}, .min_effect = half, .times_only = true}};
  Bisection bisection(search.last());
  while (const auto commit = bisection.next()) bisection.record(*commit, time_commit(search, *commit, selection, half));
  selection.benchmarks.min_effect = worst->benchmark.min_effect;
  return confirm_slowdown(search, bisection.last_good(), bisection.first_bad(), selection);
}

}  // namespace fleet
