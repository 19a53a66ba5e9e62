#include "agent/stages/suite/examination.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/trial/presence.hpp"
#include "shared/judge/likeness.hpp"
#include "shared/kernels/build_obstacles.hpp"
#include "shared/protocol/build_failure.hpp"
#include "shared/suites/coverage.hpp"
#include "shared/suites/test_names.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostTests = 100'000;
/// Later failures keep only their message, so that a report stays within its limit.
constexpr int kMostTraces = 500;
/// A fixture that hangs would otherwise cost a timeout for each test.
constexpr int kMostHungSetups = 3;

Harness harness_for(TestRunner runner) {
  switch (runner) {
    case TestRunner::pytest:
    case TestRunner::unittest: return python_harness();
    case TestRunner::lit: return lit_harness();
    case TestRunner::ctest: return ctest_harness();
    case TestRunner::gtest: return gtest_harness();
    default: return command_harness();
  }
}

void tidy_all(const BuiltSuite& built, Sitting& sitting) {
  if (sitting.tests.size() > kMostTests)
    sitting = {.trouble = CellResult{CellStatus::error, fmt::format("a suite may have {} tests at most", kMostTests)}};
  int traces = 0;
  for (TestResult& test : sitting.tests) {
    built.tidy(test);
    if (!test.trace.empty() && ++traces > kMostTraces) test.trace = test.output = "";
    if (const TestQuarantine* quarantine = built.quarantine_of(test)) test.quarantine = *quarantine;
    if (test.quarantine && has_failed(test)) test.status = TestStatus::quarantined;
  }
  for (TestPlace& test : sitting.deselected) test = {storable(test.name), built.find_file(test.file)};
}

/// Throws if the machine could not build what a test uses. Later users of that build fail in other words, so the other
/// failures cannot be trusted either.
void refuse_obstructed(const std::vector<TestResult>& tests) {
  for (const TestResult& test : tests) {
    if (!has_failed(test)) continue;
    if (const auto obstacle = find_obstacle_to_jit(test.message + '\n' + test.trace, test.output))
      throw BuildFailure(CellStatus::error, *obstacle, test.trace);
  }
}

void number_namesakes(std::vector<TestResult>& tests) {
  std::map<std::string, int> uses;
  for (TestResult& test : tests) {
    for (int use = 0; (use = ++uses[test.name]) > 1;) test.name += fmt::format(" ({})", use);
  }
}

/// What could not be collected is the whole story, as it is to pytest.
bool give_up_if_broken(Sitting& listing) {
  const bool has_begun = std::ranges::any_of(
      listing.tests, [](const TestResult& test) { return has_run(test) && test.phase != TestPhase::collection; });
  const bool is_broken = !has_begun && (listing.trouble || std::ranges::any_of(listing.tests, is_unloaded));
  if (is_broken) std::erase_if(listing.tests, is_waiting);
  return is_broken;
}

void keep_only_chosen(const BuiltSuite& built, Sitting& sitting) {
  const Strings& chosen = built.cell().settings.only_tests;
  if (chosen.empty()) return;
  const Strings globs = widen_test_globs(chosen);
  const auto is_chosen = [&](const TestResult& test) {
    const auto lies_in_it = [&](const std::string& name) {
      return matches_any_test_glob(widen_test_globs({test.name}), name);
    };
    return matches_any_test_glob(globs, test.name) ||
           (test.phase == TestPhase::collection && std::ranges::any_of(chosen, lies_in_it));
  };
  // A command that fails may not have got to them.
  std::erase_if(sitting.tests, [&](const TestResult& test) {
    return !is_chosen(test) && !(has_failed(test) && test.name == built.op().name);
  });
  sitting.deselected.clear();
  if (sitting.tests.empty() && !sitting.trouble)
    sitting.trouble = {CellStatus::not_tested, "the suite has no test called " + some_of(chosen)};
}

/// A teardown may be that of a whole session, which the test alone would not repeat.
bool may_retry(const TestResult& test) {
  return has_failed(test) && test.phase != TestPhase::teardown && test.phase != TestPhase::collection;
}

bool may_be_crowded_out(const TestResult& test) {
  return may_retry(test) && (test.kind == FindingKind::timeout || test.kind == FindingKind::out_of_memory);
}

bool is_hung_setup(const std::vector<TestResult>& tests) {
  const auto first = std::ranges::find_if(tests, has_run);
  return first != tests.end() && first->status == TestStatus::timed_out && first->phase == TestPhase::setup;
}

}  // namespace

Strings names_up_to(const std::vector<TestResult>& tests, const Strings& wanted) {
  Strings names = names_of(tests, [](const TestResult& test) { return test.phase != TestPhase::collection; });
  while (!names.empty() && !contains(wanted, names.back())) names.pop_back();
  return names;
}

Examination::Examination(const BuiltSuite& built) : built_(built), harness_(harness_for(built.suite().runner)) {}

Sitting Examination::list() {
  const Station& at = built_.cell().at;
  const Presence present(at);
  const Clock::time_point start = Clock::now();
  Sitting listing = harness_.list(built_);
  spent_ += since(start);
  give_up_if_broken(listing);
  tidy_all(built_, listing);
  refuse_obstructed(listing.tests);
  number_namesakes(listing.tests);
  return listing;
}

Sitting Examination::run(const Strings& names) {
  return with_retries(sit(names, false));
}

Sitting Examination::run_all() {
  return with_retries(sit(std::nullopt, false));
}

Sitting Examination::with_retries(Sitting sitting) {
  if (const Strings crowded = names_of(sitting.tests, may_be_crowded_out); was_shared_ && !crowded.empty()) {
    built_.cell().at.log.remark("trying again alone on the device: " + some_of(crowded));
    try_again(sitting, names_up_to(sitting.tests, crowded), crowded, true);
  }
  for (int retry = 0; retry < built_.suite().retries; ++retry) {
    const Strings failed = names_of(sitting.tests, may_retry);
    if (failed.empty()) break;
    built_.cell().at.log.remark("retrying " + some_of(failed));
    try_again(sitting, failed, failed, false);
  }
  return sitting;
}

void Examination::mark_new_failures(std::vector<TestResult>& tests) {
  const Sitting here = sit(names_up_to(tests, names_of(tests, has_failed)), false);
  std::map<std::string, Findings> before;
  for (Finding& finding : findings_of(here.tests)) before[finding.output].push_back(std::move(finding));
  for (TestResult& test : tests) {
    // That a whole command fails on both sides says nothing of why.
    const bool is_unknown = !can_list() && test.name == built_.op().name && before.contains(test.name);
    if (has_failed(test) && !is_unknown)
      test.is_new = compare_findings(findings_of({test}), before[test.name]) != Likeness::same;
  }
}

Sitting Examination::sit(const std::optional<Strings>& names, bool alone) {
  const Station& at = built_.cell().at;
  const Presence present(at);
  const SlotGate::Hold slot(at.share.slots, alone, at.stop);
  if (alone) at.runners.end_idle_runners(at.device);
  const Clock::time_point start = Clock::now();
  Sitting sitting;
  if (can_list()) {
    sitting = names ? run_to_the_end(*names) : run_from_the_start();
  } else {
    sitting = harness_.run(built_, {});
    give_up_if_broken(sitting);
    keep_only_chosen(built_, sitting);
  }
  spent_ += since(start);
  was_shared_ = slot.was_shared();
  tidy_all(built_, sitting);
  refuse_obstructed(sitting.tests);
  number_namesakes(sitting.tests);
  return sitting;
}

Sitting Examination::run_from_the_start() const {
  const bool runs_at_once = harness_.list_and_run != nullptr && built_.cell().settings.only_tests.empty();
  Sitting all = runs_at_once ? harness_.list_and_run(built_) : harness_.list(built_);
  const bool is_broken = give_up_if_broken(all);
  if (!is_broken) keep_only_chosen(built_, all);
  const Strings left = names_of(all.tests, is_waiting);
  if (is_broken || left.empty() || all.tests.size() > kMostTests) return all;
  Sitting rest = run_to_the_end(left, runs_at_once && is_hung_setup(all.tests) ? 1 : 0);
  fill_in(all.tests, std::move(rest.tests));
  if (!all.trouble) all.trouble = std::move(rest.trouble);
  return all;
}

Sitting Examination::run_to_the_end(Strings names, int hung_setups) const {
  const Strings asked = names;
  Sitting all;
  std::map<std::string, TestResult> ended;
  while (!names.empty()) {
    Sitting sitting = harness_.run(built_, names);
    hung_setups = is_hung_setup(sitting.tests) ? hung_setups + 1 : 0;
    if (hung_setups == kMostHungSetups)
      sitting.trouble = {CellStatus::timed_out, "one test after another hung in its setup"};
    if (!all.trouble) all.trouble = std::move(sitting.trouble);
    // Of a test that runs again, such as a fixture, a failure counts.
    for (TestResult& test : sitting.tests) {
      if (TestResult& known = ended[test.name]; !has_failed(known)) known = std::move(test);
    }
    const auto has_ended = [&](const std::string& name) { return ended.contains(name); };
    if (std::erase_if(names, has_ended) == 0 || hung_setups == kMostHungSetups) break;
  }
  const char* absent = all.trouble ? "" : "it was listed, but a later process did not have it; its name may vary";
  for (const auto& name : asked) {
    const auto found = ended.extract(name);
    all.tests.push_back(found ? found.mapped() : TestResult{name, TestStatus::not_run, absent});
  }
  for (const auto& [name, test] : ended) {
    if (has_failed(test) && !all.trouble)
      all.trouble = {CellStatus::failed, abridged(name, 200) + " failed, which ran unasked"};
  }
  return all;
}

void Examination::try_again(Sitting& sitting, const Strings& names, const Strings& doubted, bool alone) {
  Sitting again = sit(names, alone);
  std::map<std::string, TestResult> later;
  for (const TestResult& test : again.tests) later[test.name] = test;
  const bool is_whole = !can_list();
  if (is_whole && !again.trouble && !later.contains(built_.op().name))
    later[built_.op().name] = {built_.op().name, TestStatus::passed};
  for (TestResult& test : sitting.tests) {
    const auto found = later.extract(test.name);
    if (!found) continue;
    const bool is_forgiven = found.mapped().status == TestStatus::passed && contains(doubted, test.name);
    const bool has_turned = test.status == TestStatus::passed && has_failed(found.mapped());
    if (has_turned || is_waiting(test)) test = found.mapped();
    if (is_forgiven && alone) test.message = "beside other cells on its device, " + test.message;
    if (is_forgiven || has_turned) test.status = TestStatus::flaky;
  }
  if (!is_whole) return;
  // A command that broke off has told of only some of its tests.
  std::ranges::copy_if(again.tests, std::back_inserter(sitting.tests),
                       [&](const TestResult& test) { return later.contains(test.name); });
  sitting.trouble = std::move(again.trouble);
}

}  // namespace fleet
