#include "agent/stages/suite/examination.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/judge/likeness.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostTests = 100'000;
/// Later failures keep only their message, so that a report stays within its limit.
constexpr int kMostTraces = 500;
/// A fixture that hangs would otherwise cost a timeout for each test.
constexpr int kMostHungSetups = 3;

Harness harness_for(TestRunner runner) {
  switch (runner) {
    case TestRunner::pytest: return pytest_harness();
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
    if (!test.trace.empty() && ++traces > kMostTraces) test.trace.clear();
  }
}

void number_namesakes(std::vector<TestResult>& tests) {
  std::map<std::string, int> uses;
  for (TestResult& test : tests) {
    for (int use = 0; (use = ++uses[test.name]) > 1;) test.name += fmt::format(" ({})", use);
  }
}

template <typename Wanted>
Strings names_of(const std::vector<TestResult>& tests, Wanted is_wanted) {
  Strings names;
  for (const TestResult& test : tests) {
    if (is_wanted(test)) names.push_back(test.name);
  }
  return names;
}

bool is_any(const TestResult& /*test*/) {
  return true;
}

/// A teardown may be that of a whole session, which the test alone would not repeat.
bool may_retry(const TestResult& test) {
  return has_failed(test) && test.phase != TestPhase::teardown;
}

bool may_be_crowded_out(const TestResult& test) {
  return may_retry(test) && (test.kind == FindingKind::timeout || test.kind == FindingKind::out_of_memory);
}

/// The tests up to the last of `wanted`, since those before it may be why it failed.
Strings names_up_to(const std::vector<TestResult>& tests, const Strings& wanted) {
  Strings names = names_of(tests, is_any);
  while (!names.empty() && !contains(wanted, names.back())) names.pop_back();
  return names;
}

bool is_hung_setup(const std::vector<TestResult>& tests) {
  return tests.size() == 1 && tests[0].status == TestStatus::timed_out && tests[0].phase == TestPhase::setup;
}

}  // namespace

Examination::Examination(const BuiltSuite& built) : built_(built), harness_(harness_for(built.suite().runner)) {}

Sitting Examination::list() {
  const Station& at = built_.cell().at;
  const SlotGate::Hold present(at.share.presence, false, at.stop);
  const Clock::time_point start = Clock::now();
  Sitting listing = harness_.list(built_);
  spent_ += since(start);
  tidy_all(built_, listing);
  number_namesakes(listing.tests);
  return listing;
}

Sitting Examination::run(const Strings& names) {
  Sitting sitting = sit(names, false);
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

bool Examination::fails_alike(const std::vector<TestResult>& tests) {
  const Strings failed = names_of(tests, has_failed);
  // That a whole command fails on both sides says nothing of why.
  if (failed.empty() || (!can_list() && contains(failed, built_.op().name))) return false;
  return compare_findings(findings_of(tests), findings_of(sit(names_of(tests, is_any), false).tests)) == Likeness::same;
}

Sitting Examination::sit(const Strings& names, bool alone) {
  const Station& at = built_.cell().at;
  const SlotGate::Hold present(at.share.presence, false, at.stop);
  const SlotGate::Hold slot(at.share.slots, alone, at.stop);
  if (alone) at.runners.end_idle_runners(at.device);
  const Clock::time_point start = Clock::now();
  Sitting sitting = can_list() ? run_to_the_end(names) : harness_.run(built_, {});
  spent_ += since(start);
  was_shared_ = slot.was_shared();
  tidy_all(built_, sitting);
  number_namesakes(sitting.tests);
  return sitting;
}

Sitting Examination::run_to_the_end(Strings names) const {
  const Strings asked = names;
  Sitting all;
  std::map<std::string, TestResult> ended;
  for (int hung_setups = 0; !names.empty();) {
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
    if (has_turned) test = found.mapped();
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
