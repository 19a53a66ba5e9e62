#include <fmt/core.h>

#include <cmath>

#include "cli/commands/outcome.hpp"
#include "cli/project/commits.hpp"
#include "cli/report/benchmarks.hpp"
#include "cli/report/summary.hpp"
#include "shared/base/json.hpp"
#include "shared/perf/bisection.hpp"
#include "shared/perf/results.hpp"

namespace fleet {
namespace {

using Finding = Bisection::Finding;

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

class Search {
 public:
  Search(const BisectArgs& args, const Console& console)
      : args_(args),
        console_(console),
        project_(load_project(args.directory, args.overrides)),
        commits_(list_commits()),
        selection_(args.selection),
        coordinator_(Coordinator::able_to_run(args), console) {
    selection_.benchmarks.times_only = true;
  }

  int run() {
    const RunReport whole = compare(commits_.size() - 1, 0);
    const std::optional<Reading> worst = find_worst(whole);
    if (!worst) return give_up("the two commits cannot be compared: " + explain_absence(whole));
    if (worst->benchmark.verdict != SpeedVerdict::slower)
      return give_up(fmt::format("no benchmark is slower at the bad commit; the most is {}, {}", worst->title(),
                                 worst->describe_change()));
    say(fmt::format("Looking for the {} of {} among {}", worst->describe_change(), worst->title(),
                    count_of(commits_.size() - 1, "commit")));
    report_.update({{"op", worst->cell.op},
                    {"dtype", worst->cell.dtype},
                    {"arch", worst->cell.arch},
                    {"total_change", worst->benchmark.change}});

    // Each commit has all of the change or none, so half of it parts them best, and with the fewest processes.
    const double half = std::min(std::sqrt(1 + worst->benchmark.change.value_or(0)) - 1, 0.5);
    selection_ = {.ops = {worst->cell.op},
                  .dtypes = {name_of(worst->cell.dtype)},
                  .archs = {worst->cell.arch},
                  .benchmarks = {.names = {worst->benchmark.name}, .min_effect = half, .times_only = true}};
    Bisection bisection(commits_.size() - 1);
    while (const auto commit = bisection.next()) bisection.record(*commit, examine(*commit, half));
    selection_.benchmarks.min_effect = worst->benchmark.min_effect;
    return confirm(bisection.last_fast(), bisection.first_slow());
  }

 private:
  Strings list_commits() const {
    const std::string good = resolve_commit(project_, args_.good);
    Strings commits = commits_between(project_, good, resolve_commit(project_, args_.bad));
    commits.insert(commits.begin(), good);
    return commits;
  }

  const BaseChoice& uploaded(std::size_t commit) {
    if (!uploaded_.contains(commit)) {
      const CommitSnapshot files(project_, commits_[commit]);
      uploaded_[commit] = {upload(coordinator_.api(), files.snapshot()), files.config_path(), commits_[commit]};
    }
    return uploaded_.at(commit);
  }

  /// A commit whose config is refused gives a run without cells.
  RunReport compare(std::size_t head, std::size_t base) {
    const RunRequest request{.snapshot = uploaded(head).snapshot,
                             .config = uploaded(head).config,
                             .gpuemu_defaults = project_.file.is_gpuemu,
                             .overrides = args_.overrides,
                             .selection = selection_,
                             .placement = coordinator_.placement(args_.pool, ""),
                             .source = {commits_[head]},
                             .base = uploaded(base)};
    RunReport run;
    try {
      run = coordinator_.steadfast_api().post("/runs", request).get<RunReport>();
    } catch (const ApiError& error) {
      if (error.status() != 400 || report_.at("runs").empty()) throw;
      return {.reason = error.what()};
    }
    report_["runs"].push_back(run.id);
    run = follow_or_cancel(coordinator_, run, console_, false);
    if (console_.stop.stop_requested()) throw Stopped();
    for (const CellReport& cell : run.cells) {
      const CellStatus status = cell.result.status;
      // These say nothing of the commit, and would meet every other one too.
      if (!cell.optional && (status == CellStatus::no_agent || status == CellStatus::cancelled))
        throw std::runtime_error(fmt::format("run {}: {}: {}", run.id, title_of(cell), cell.result.reason));
    }
    return run;
  }

  Finding examine(std::size_t commit, double half) {
    const RunReport run = compare(commit, 0);
    const std::optional<Reading> reading = find_worst(run);
    if (!reading) {
      say(fmt::format("{}  skipped  {}", short_commit(commits_[commit]),
                      join(split(explain_absence(run), '\n'), "; ")));
      return Finding::untestable;
    }
    const bool slow = reading->benchmark.change >= half;
    say(fmt::format("{}  {}     {}", short_commit(commits_[commit]), slow ? "slow" : "fast",
                    reading->describe_change()));
    return slow ? Finding::slow : Finding::fast;
  }

  /// One wrong turn leads to an innocent commit, so none is blamed unless it is slower than the one before it.
  int confirm(std::size_t fast, std::size_t slow) {
    const std::optional<Reading> reading = find_worst(compare(slow, fast));
    if (reading) report_["benchmark"] = reading->benchmark;
    if (!reading || reading->benchmark.verdict != SpeedVerdict::slower) {
      return give_up(
          fmt::format("the search ended at {}, which is not shown to be slower than {}; the time may have crept up "
                      "over many commits",
                      short_commit(commits_[slow]), short_commit(commits_[fast])));
    }
    report_["suspects"] = Strings(commits_.begin() + static_cast<std::ptrdiff_t>(fast) + 1,
                                  commits_.begin() + static_cast<std::ptrdiff_t>(slow) + 1);
    if (slow - fast > 1) {
      return give_up(fmt::format("the change lies in {}..{}, but the commits between them could not be timed",
                                 short_commit(commits_[fast]), short_commit(commits_[slow])));
    }
    report_["commit"] = commits_[slow];
    say(fmt::format("\n{} made {} slower, by {}:\n  {}", commits_[slow], reading->title(), reading->describe_change(),
                    subject_of(project_, commits_[slow])));
    return finish(RunStatus::passed, "");
  }

  int give_up(const std::string& reason) {
    say("\nNo commit is blamed: " + reason);
    return finish(RunStatus::incomplete, reason);
  }

  int finish(RunStatus status, const std::string& reason) {
    report_.update({{"status", status}, {"reason", reason}});
    if (console_.json) print_json(report_);
    return exit_code_of(status);
  }

  void say(const std::string& line) const { emit(text_descriptor(console_), printable(line) + '\n'); }

  const BisectArgs& args_;
  const Console& console_;
  Project project_;
  /// The good one first, and the bad one last.
  Strings commits_;
  Selection selection_;
  Coordinator coordinator_;
  std::map<std::size_t, BaseChoice> uploaded_;
  Json report_{{"commit", nullptr}, {"suspects", Json::array()}, {"runs", Json::array()}};
};

}  // namespace

int bisect(const BisectArgs& args, const Console& console) {
  return Search(args, console).run();
}

}  // namespace fleet
