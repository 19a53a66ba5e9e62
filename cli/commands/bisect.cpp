// The command bisect: which commits to search, and for what.

#include <fmt/core.h>

#include "cli/commands/bisect_failure.hpp"
#include "cli/commands/bisect_slowdown.hpp"
#include "cli/commands/breakage.hpp"
#include "shared/arch/selector.hpp"

namespace fleet {
namespace {

/// Each costs a request.
constexpr std::size_t kMostHistoriesRead = 100;

bool is_asked_for(const Selection& selection, const CellReport& cell) {
  const auto admits = [](const Strings& names, const auto& fits) {
    return names.empty() || std::ranges::any_of(names, fits);
  };
  return admits(selection.ops, [&](const std::string& name) { return name == cell.op; }) &&
         admits(selection.dtypes, [&](const std::string& name) { return parse_dtype(name) == cell.dtype; }) &&
         admits(selection.archs, [&](const std::string& name) { return canonical_selector(name) == cell.arch; });
}

/// The latest other commit at which it passed, on the run's branch or the one that it is to be merged into.
std::optional<std::string> find_last_pass(ApiClient& api, const RunReport& run, const Breakage& breakage) {
  const std::string cell = fmt::format("/runs/{}/cells/{}", run.id, breakage.cell.id);
  const Json reply = api.get(breakage.test ? cell + "/history?test=" + url_encode(breakage.test->name) : cell);
  for (const Json& past : reply.at("history")) {
    const bool has_passed = breakage.test ? past.at("status").get<TestStatus>() == TestStatus::passed
                                          : is_pass(past.at("status").get<CellStatus>());
    auto commit = past.at("commit").get<std::string>();
    if (has_passed && commit != run.source.commit) return commit;
  }
  return std::nullopt;
}

/// The arguments that search from the last pass of one of a run's failures to that run.
BisectArgs aim_at(ApiClient& api, const RunReport& run, BisectArgs args) {
  if (run.source.commit.empty() || run.source.dirty)
    throw InputError(fmt::format("run {} holds files that are not committed, so no commit stands for it", run.id));
  std::vector<Breakage> breakages = breakages_in(run, args.selection.tests);
  std::erase_if(breakages, [&](const Breakage& each) { return !is_asked_for(args.selection, each.cell); });
  if (breakages.empty()) throw InputError(fmt::format("run {} has no such failure to look for", run.id));
  std::ranges::stable_partition(breakages,
                                [](const Breakage& each) { return !each.test || each.test->is_new.value_or(true); });
  for (std::size_t i = 0; i < std::min(breakages.size(), kMostHistoriesRead); ++i) {
    const Breakage& breakage = breakages[i];
    const std::optional<std::string> good = find_last_pass(api, run, breakage);
    if (!good) continue;
    args.good = *good;
    args.bad = run.source.commit;
    args.selection = breakage.selection();
    if (breakage.test) args.selection.tests = {breakage.test->name};
    return args;
  }
  throw InputError(fmt::format("{} has passed at no earlier commit in the branch's latest runs; give GOOD and BAD",
                               breakages.front().title()));
}

int bisect_run(BisectArgs args, std::int64_t id, const Console& console) {
  if (!args.bad.empty()) throw InputError("--run stands in for GOOD and BAD, so give only one of the two");
  // The only operand is then the folder.
  if (!args.good.empty()) args.directory = args.good;
  Coordinator coordinator(Coordinator::able_to_run(args), console);
  const auto run = coordinator.api().get(fmt::format("/runs/{}", id)).get<RunReport>();
  const BisectArgs aimed = aim_at(coordinator.api(), run, args);
  CommitSearch search(aimed, console, coordinator, run.overrides);
  return bisect_failure(search, aimed);
}

}  // namespace

int bisect(const BisectArgs& args, const Console& console) {
  if (args.run) return bisect_run(args, *args.run, console);
  if (args.good.empty() || args.bad.empty()) throw InputError("bisect needs the commits GOOD and BAD, or --run");
  Coordinator coordinator(Coordinator::able_to_run(args), console);
  CommitSearch search(args, console, coordinator);
  if (args.failure || !args.selection.tests.empty()) return bisect_failure(search, args);
  Selection selection = args.selection;
  selection.benchmarks.times_only = true;
  RunReport whole = search.run(search.last(), selection, 0);
  const bool is_of_speed = !selection.benchmarks.names.empty() || has_slowdown(whole) || breakages_in(whole).empty();
  return is_of_speed ? bisect_slowdown(search, whole) : bisect_failure(search, args, std::move(whole));
}

}  // namespace fleet
