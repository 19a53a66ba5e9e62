#include "agent/stages/suite/reused_tests.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>

#include "shared/suites/conclusion.hpp"
#include "shared/suites/coverage.hpp"
#include "shared/suites/left_state.hpp"

namespace fleet {
namespace {

/// A script around pytest may do anything.
bool is_plain_pytest(const SuiteSpec& suite) {
  const Strings& command = suite.command;
  if (suite.runner != TestRunner::pytest || command.empty()) return false;
  const bool is_for_shell = command.front() == "/bin/sh";
  if (is_for_shell && std::string(trim(command.back())).find_first_of(";&|`<\n") != std::string::npos) return false;
  if (is_for_shell && command.back().find("$(") != std::string::npos) return false;
  const Strings words = is_for_shell ? split(command.back(), ' ') : command;
  const auto program = std::ranges::find_if(
      words, [](const auto& word) { return word != "env" && word.find('=') == std::string::npos; });
  const std::string name = program != words.end() ? *program : "";
  return name.starts_with("python") || contains({"pytest", "pytest-3", "py.test"}, name);
}

bool is_sound(const TestResult& test) {
  const bool has_ended_well =
      test.status == TestStatus::passed || test.status == TestStatus::skipped || test.status == TestStatus::xfailed;
  return has_ended_well && !test.quarantine;
}

/// "test_add" of "tests/test_a.py::test_add[1]".
std::string definition_of(const std::string& name) {
  const std::size_t start = name.find("::");
  return start == std::string::npos ? "" : name.substr(start + 2, name.find_first_of(":[ ", start + 2) - start - 2);
}

const LeftState& state_of(const Holding& holding) {
  static const LeftState none;
  const std::optional<SuiteSurvey>& survey = holding.precedent->result.survey;
  return survey ? survey->left_state : none;
}

}  // namespace

ReusedTests::ReusedTests(const Shard& shard, const CellAssignment& cell, BuiltSuite& built, const Workshop& workshop)
    : built_(built), reuse_(shard, cell, built.cell(), workshop), is_followed_(is_plain_pytest(built.suite())) {}

std::string ReusedTests::unit_of(const TestResult& test) const {
  if (!is_followed_) return "";
  return built_.suite().split_by == SplitBy::tests ? test.file + "::" + definition_of(test.name) : test.file;
}

void ReusedTests::gather() {
  for (const Holding& holding : reuse_.look_back()) {
    const Precedent& precedent = *holding.precedent;
    std::set<std::string> units = holding.units;
    // A test that has changed is to meet what the others leave in memory.
    const bool needs_state =
        built_.suite().split_by == SplitBy::files && may_meet_state(state_of(holding), *holding.changed_files);
    for (const TestResult& test : precedent.result.tests) {
      if (needs_state && state_of(holding).files.contains(test.file)) units.erase(unit_of(test));
      if (!is_sound(test) || precedent.barred.contains(test.name) || built_.quarantine_of(test) != nullptr)
        units.erase(unit_of(test));
    }
    for (const TestResult& test : precedent.result.tests) {
      if (!units.contains(unit_of(test)) || test.reused_from || test.phase == TestPhase::collection) continue;
      if (const auto [kept, is_new] = tests_.emplace(test.name, test); is_new) kept->second.reused_from = precedent.run;
    }
  }
}

std::optional<CellResult> ReusedTests::find_untouched() {
  for (const Holding& holding : reuse_.look_back()) {
    const CellResult& earlier = holding.precedent->result;
    const auto is_covered = [&](const TestResult& test) {
      return tests_.contains(test.name) || (test.phase == TestPhase::collection && is_sound(test));
    };
    if (!holding.is_untouched || earlier.status != CellStatus::passed || !earlier.survey ||
        !std::ranges::all_of(earlier.tests, is_covered))
      continue;
    std::vector<TestResult> tests = earlier.tests;
    for (TestResult& test : tests) test = tests_.contains(test.name) ? tests_.at(test.name) : test;
    CellResult own{.survey = earlier.survey};
    own.survey->order = FileOrder::unknown;
    return conclude_suite(std::move(tests), {own}, built_.suite());
  }
  return std::nullopt;
}

std::optional<CellResult> ReusedTests::begin() {
  if (!reuse_.is_on()) return std::nullopt;
  if (!is_followed_) return reuse_.find_whole();
  gather();
  if (auto whole = find_untouched()) return whole;
  const SuiteSpec& suite = built_.suite();
  Together& together = built_.reusable.together;
  together = suite.split_by == SplitBy::tests ? Together::test : Together::file;
  if (suite.most_parts == 1 || reuse_.order_matters()) together = Together::suite;
  for (const auto& [name, test] : tests_) {
    built_.reusable.tests.push_back(name);
    if (together == Together::file) files_.insert(test.file);
  }
  return std::nullopt;
}

std::vector<TestResult> ReusedTests::take(const Sitting& sitting) {
  built_.reusable = {};
  std::vector<TestResult> results;
  for (TestResult listed : sitting.reused) {
    built_.tidy(listed);
    const auto found = tests_.find(listed.name);
    results.push_back(found != tests_.end() ? found->second : listed);
    results.back().location = listed.location;
  }
  return results;
}

bool ReusedTests::is_new_and_used(const std::string& leftover) {
  const std::string folder = leftover.substr(0, leftover.rfind('/') + 1);
  // A temporary file has another path in each run, so no record has it.
  bool is_used = leftover.starts_with("$TMPDIR/");
  for (const Holding& holding : reuse_.look_back()) {
    for (const Footprint& footprint : holding.precedent->footprints) {
      is_used = is_used || footprint.outside.contains(leftover) || footprint.outside.contains(folder);
      for (const Touch& touch : footprint.touches) {
        if (touch.kind == TouchKind::everything && touch.path == leftover) return false;
        is_used = is_used || (touch.kind == TouchKind::file && touch.path == leftover) ||
                  (touch.kind == TouchKind::folder && (touch.path.empty() || is_within(leftover, touch.path)));
      }
    }
  }
  return is_used;
}

bool ReusedTests::is_new(const StateChange& change) {
  return built_.suite().split_by == SplitBy::files &&
         std::ranges::none_of(reuse_.look_back(), [&](const Holding& holding) {
           return state_of(holding).names.contains(change.name) && !holding.changed_files->contains(change.file);
         });
}

std::vector<TestResult> ReusedTests::check_leftovers(const std::vector<TestResult>& ran, Examination& examination) {
  if (!reuse_.is_on() || !is_followed_) return {};
  std::set<std::string> leftovers;
  std::set<std::string> culprits;
  for (const Touch& touch : built_.cell().at.ledger->usage.touches) {
    if (touch.kind != TouchKind::everything || touch.path.empty() || !is_new_and_used(touch.path)) continue;
    leftovers.insert(touch.path);
    for (const Location& place : touch.places) culprits.insert(place.path);
  }
  for (const StateChange& change : built_.cell().at.ledger->usage.state_changes) {
    if (!is_new(change)) continue;
    leftovers.insert(change.name);
    culprits.insert(change.file);
  }
  if (leftovers.empty()) return {};
  gather();
  for (const TestResult& test : ran) tests_.erase(test.name);
  if (tests_.empty()) return {};
  // The culprits run again too, since a temporary file goes with its process.
  bool is_after = culprits.empty();
  const Strings names = names_of(examination.list().tests, [&](const TestResult& test) {
    const bool is_culprit = culprits.contains(test.file) || (test.location && culprits.contains(test.location->path));
    is_after = is_after || is_culprit;
    return is_waiting(test) && (is_culprit || (is_after && tests_.contains(test.name)));
  });
  const auto is_reused = [&](const std::string& name) { return tests_.contains(name); };
  if (std::ranges::none_of(names, is_reused)) return {};
  built_.cell().at.log.remark("running the reused tests too, since a test now leaves " +
                              some_of(Strings(leftovers.begin(), leftovers.end())));
  Sitting sitting = examination.run(names);
  if (sitting.trouble) throw std::runtime_error("the reused tests could not run: " + sitting.trouble->reason);
  std::erase_if(sitting.tests, [&](const TestResult& test) { return !has_failed(test) || !is_reused(test.name); });
  return std::move(sitting.tests);
}

std::set<std::string> ReusedTests::find_company_of_cured(const std::vector<TestResult>& ran) {
  std::set<std::string> passing;
  for (const TestResult& test : ran) {
    if (test.status == TestStatus::passed) passing.insert(test.name);
  }
  std::set<std::string> files;
  for (const Holding& holding : reuse_.look_back()) {
    const CellResult& earlier = holding.precedent->result;
    const bool has_failed_alone = earlier.survey && earlier.survey->order == FileOrder::harmless;
    std::set<std::string> before;
    for (const TestResult& test : earlier.tests) {
      if (test.reused_from) continue;
      before.insert(test.file);
      // Only a test's latest result counts.
      if (passing.erase(test.name) > 0 && has_failed(test) && !has_failed_alone) files.merge(std::set(before));
    }
  }
  return files;
}

std::vector<TestResult> ReusedTests::check_cures(const std::vector<TestResult>& ran, Examination& examination) {
  if (!reuse_.is_on() || !is_followed_ || built_.suite().split_by != SplitBy::files) return {};
  const std::set<std::string> files = find_company_of_cured(ran);
  if (files.empty()) return {};
  gather();
  for (const TestResult& test : ran) tests_.erase(test.name);
  if (std::ranges::none_of(tests_, [&](const auto& reused) { return files.contains(reused.second.file); })) return {};
  built_.cell().at.log.remark("a test that had failed now passes, so it runs again after the files that it followed");
  Sitting sitting = examination.run(names_of(
      examination.list().tests, [&](const TestResult& test) { return is_waiting(test) && files.contains(test.file); }));
  if (sitting.trouble) throw std::runtime_error("the reused tests could not run: " + sitting.trouble->reason);
  std::erase_if(sitting.tests, std::not_fn(has_failed));
  return std::move(sitting.tests);
}

std::optional<Footprint> ReusedTests::record(const std::vector<TestResult>& tests, const CellResult& result) const {
  const Ledger& ledger = *built_.cell().at.ledger;
  if (!is_followed_) {
    const bool is_whole = result.status == CellStatus::passed && std::ranges::all_of(tests, is_sound);
    return is_whole ? reuse_.record({{}}, false, false) : std::nullopt;
  }
  // A process that crashed has told of nothing.
  if (ledger.usage.ended_sessions != ledger.begun_sessions) return std::nullopt;
  std::map<std::string, CodeRoot> roots;
  std::set<std::string> unsound;
  for (const TestResult& test : tests) {
    const bool is_alone = built_.suite().split_by == SplitBy::tests;
    if (!test.reused_from) roots.try_emplace(unit_of(test), test.file, is_alone ? definition_of(test.name) : "");
    if (!is_sound(test) || !test.file.ends_with(".py")) unsound.insert(unit_of(test));
  }
  std::vector<ReuseUnit> units;
  for (const auto& [name, root] : roots) {
    if (!unsound.contains(name)) units.push_back({name, {root}});
  }
  return reuse_.record(std::move(units), true, true);
}

void ReusedTests::audit(const std::vector<TestResult>& tests, CellResult& result) {
  if (!reuse_.is_audited() || !is_failure(result.status)) return;
  if (!is_followed_) return note_misses(reuse_.find_whole() ? 1 : 0, result);
  gather();
  const auto was_passed_over = [&](const TestResult& test) { return has_failed(test) && tests_.contains(test.name); };
  const auto count = static_cast<int>(std::ranges::count_if(tests, was_passed_over));
  note_misses(count == 0 && find_untouched() ? 1 : count, result);
}

}  // namespace fleet
