#include "cli/commands/bisect_failure.hpp"

#include <fmt/core.h>

#include "cli/commands/breakage.hpp"

namespace fleet {
namespace {

using Answer = Bisection::Answer;

/// What is looked for, and what is run to see it.
struct Quarry {
  Breakage breakage;
  Selection selection;
};

class FailureSearch {
 public:
  FailureSearch(CommitSearch& search, const BisectArgs& args) : search_(search), args_(args) {}

  int run(std::optional<RunReport> at_bad) {
    search_.note({{"kind", "failure"}});
    const std::optional<Quarry> quarry = choose(std::move(at_bad));
    if (!quarry) return search_.give_up(why_none_);
    const auto& [cell, test] = quarry->breakage;
    search_.note({{"op", cell.op}, {"dtype", cell.dtype}, {"arch", cell.arch}});
    if (test) search_.note({{"test", test->name}});
    search_.say(fmt::format("Looking for what broke {} among {}", quarry->breakage.title(),
                            count_of(search_.last(), "commit")));
    Bisection bisection(search_.last());
    while (const auto commit = bisection.next()) bisection.record(*commit, examine(*quarry, *commit));
    return confirm(*quarry, bisection.last_good(), bisection.first_bad());
  }

 private:
  /// A test is run alone if that shows the same, since some fail only after others.
  std::optional<Quarry> choose(std::optional<RunReport> at_bad) {
    Selection selection = args_.selection;
    selection.benchmarks = {.skip = true};
    const Strings& named = args_.selection.tests;
    if (!named.empty()) {
      if (auto alone = find_change(search_.run(search_.last(), selection), selection, {})) return alone;
      search_.say("Alone, no such test goes from green to red; trying whole suites");
      selection.tests.clear();
      return find_change(search_.run(search_.last(), selection), selection, named);
    }
    std::optional<Quarry> whole = find_change(at_bad ? *at_bad : search_.run(search_.last(), selection), selection, {});
    if (!whole || !whole->breakage.test) return whole;
    Quarry alone = *whole;
    alone.selection.tests = {whole->breakage.test->name};
    return look(alone, search_.last()).answer == Answer::bad && look(alone, 0).answer == Answer::good ? alone : *whole;
  }

  /// The first failure of the bad commit that passes at the good one.
  std::optional<Quarry> find_change(const RunReport& at_bad, const Selection& selection, const Strings& tests) {
    const std::vector<Breakage> breakages = breakages_in(at_bad, tests);
    if (breakages.empty()) {
      why_none_ =
          fmt::format("{} at the bad commit{}", tests.empty() ? "nothing fails" : "no such test fails",
                      at_bad.status == RunStatus::incomplete ? ", whose run is incomplete: " + at_bad.reason : "");
      return std::nullopt;
    }
    Selection failing = selection;
    failing.ops.clear();
    for (const Breakage& each : breakages) append_unique(failing.ops, each.cell.op);
    RunReport at_good = search_.run(0, failing);
    // The good commit may lack one of those ops.
    if (at_good.cells.empty()) at_good = search_.run(0, selection);
    for (const Breakage& each : breakages) {
      if (look_for(each, at_good).answer != Answer::good) continue;
      Quarry quarry{each, each.selection()};
      quarry.selection.event = selection.event;
      if (!selection.tests.empty()) quarry.selection.tests = each.test ? Strings{each.test->name} : selection.tests;
      return quarry;
    }
    why_none_ = fmt::format("{} does not pass at the good commit either: {}", breakages.front().title(),
                            look_for(breakages.front(), at_good).detail);
    return std::nullopt;
  }

  Sighting look(const Quarry& quarry, std::size_t commit) {
    return look_for(quarry.breakage, search_.run(commit, quarry.selection));
  }

  Answer examine(const Quarry& quarry, std::size_t commit) {
    constexpr std::array kWords{"passes", "fails", "skipped"};
    const Sighting seen = look(quarry, commit);
    const std::string line = fmt::format("{}  {:<8} {}", search_.name(commit),
                                         kWords.at(static_cast<std::size_t>(seen.answer)), seen.detail);
    search_.say(std::string(trim(line)));
    return seen.answer;
  }

  /// A flaky failure leads to an innocent commit, so both sides must give their answers again.
  int confirm(const Quarry& quarry, std::size_t good, std::size_t bad) {
    search_.say(fmt::format("Confirming {}..{}", search_.name(good), search_.name(bad)));
    for (int round = 0; round < args_.confirmations; ++round) {
      for (const auto& [commit, expected] : {std::pair(good, Answer::good), std::pair(bad, Answer::bad)}) {
        if (examine(quarry, commit) == expected) continue;
        return search_.give_up(fmt::format("{} did not give the same answer at {} again, so it may be flaky",
                                           quarry.breakage.title(), search_.name(commit)));
      }
    }
    return search_.blame(good, bad, "broke " + quarry.breakage.title(), "could not be tested, or fail in another way");
  }

  CommitSearch& search_;
  const BisectArgs& args_;
  std::string why_none_;
};

}  // namespace

int bisect_failure(CommitSearch& search, const BisectArgs& args, std::optional<RunReport> at_bad) {
  return FailureSearch(search, args).run(std::move(at_bad));
}

}  // namespace fleet
