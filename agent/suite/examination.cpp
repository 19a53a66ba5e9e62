#include "agent/suite/examination.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fleet {
namespace {

constexpr std::size_t kMostTests = 100'000;
/// Later failures keep only their message, so that a report stays within its limit.
constexpr int kMostTraces = 500;

Harness harness_for(TestRunner runner) {
  switch (runner) {
    case TestRunner::pytest: return pytest_harness();
    case TestRunner::ctest: return ctest_harness();
    case TestRunner::gtest: return gtest_harness();
    default: return command_harness();
  }
}

void tidy_all(const Stage& stage, Sitting& sitting) {
  if (sitting.tests.size() > kMostTests)
    sitting = {.trouble = CellResult{CellStatus::error, fmt::format("a suite may have {} tests at most", kMostTests)}};
  int traces = 0;
  for (TestResult& test : sitting.tests) {
    stage.tidy(test);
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

bool has_failed(const TestResult& test) {
  return is_failure(test.status);
}

bool may_be_crowded_out(const TestResult& test) {
  const std::string text = lower(test.message + test.trace);
  return test.status == TestStatus::timed_out ||
         (test.status == TestStatus::failed &&
          (text.find("out of memory") != std::string::npos || text.find("outofmemory") != std::string::npos));
}

}  // namespace

Examination::Examination(const Stage& stage) : stage_(stage), harness_(harness_for(stage.suite().runner)) {}

Sitting Examination::list() {
  const Job& job = stage_.job();
  const SlotGate::Hold present(job.share.presence, false, job.stop);
  const Clock::time_point start = Clock::now();
  Sitting listing = harness_.list(stage_);
  spent_ += since(start);
  tidy_all(stage_, listing);
  number_namesakes(listing.tests);
  return listing;
}

Sitting Examination::run(const Strings& names) {
  Sitting sitting = sit(names, false);
  if (const Strings crowded = names_of(sitting.tests, may_be_crowded_out); was_shared_ && !crowded.empty()) {
    stage_.job().log.remark("trying again alone on the device: " + some_of(crowded));
    try_again(sitting, crowded, true);
  }
  for (int retry = 0; retry < stage_.suite().retries; ++retry) {
    const Strings failed = names_of(sitting.tests, has_failed);
    if (failed.empty()) break;
    stage_.job().log.remark("retrying " + some_of(failed));
    try_again(sitting, failed, false);
  }
  return sitting;
}

bool Examination::fails_alike(const std::vector<TestResult>& tests) {
  const Strings failed = names_of(tests, has_failed);
  // That a whole command fails on both sides says nothing of why.
  if (failed.empty() || (!can_list() && contains(failed, stage_.op().name))) return false;
  std::set<std::pair<std::string, TestStatus>> here;
  for (const TestResult& test : sit(failed, false).tests) here.emplace(test.name, test.status);
  return std::ranges::all_of(
      tests, [&](const TestResult& test) { return !has_failed(test) || here.contains({test.name, test.status}); });
}

Sitting Examination::sit(const Strings& names, bool alone) {
  const Job& job = stage_.job();
  const SlotGate::Hold present(job.share.presence, false, job.stop);
  const SlotGate::Hold slot(job.share.slots, alone, job.stop);
  if (alone) job.runners.end_idle_runners(job.device);
  const Clock::time_point start = Clock::now();
  Sitting sitting = can_list() ? run_to_the_end(names) : harness_.run(stage_, {});
  spent_ += since(start);
  was_shared_ = slot.was_shared();
  tidy_all(stage_, sitting);
  number_namesakes(sitting.tests);
  return sitting;
}

Sitting Examination::run_to_the_end(Strings names) const {
  Sitting all;
  while (!names.empty()) {
    Sitting sitting = harness_.run(stage_, names);
    if (!all.trouble) all.trouble = std::move(sitting.trouble);
    // Of namesakes, a failure counts.
    std::map<std::string, TestResult> ended;
    for (TestResult& test : sitting.tests) {
      if (TestResult& known = ended[test.name]; !has_failed(known)) known = std::move(test);
    }
    const std::size_t before = names.size();
    for (const auto& name : names) {
      if (ended.contains(name)) all.tests.push_back(ended.at(name));
    }
    std::erase_if(names, [&](const std::string& name) { return ended.contains(name); });
    if (names.size() == before) break;
  }
  for (const auto& name : names)
    all.tests.push_back({name, TestStatus::not_run,
                         all.trouble ? "" : "it was listed, but a later process did not have it; its name may vary"});
  return all;
}

/// A pass that only the device's crowding had kept from it is a plain one.
void Examination::try_again(Sitting& sitting, const Strings& names, bool alone) {
  Sitting again = sit(names, alone);
  std::map<std::string, TestResult> later;
  for (const TestResult& test : again.tests) later[test.name] = test;
  const bool is_whole = !can_list();
  if (is_whole && !again.trouble && !later.contains(stage_.op().name))
    later[stage_.op().name] = {stage_.op().name, TestStatus::passed};
  for (TestResult& test : sitting.tests) {
    const auto found = later.extract(test.name);
    if (!found || !contains(names, test.name) || found.mapped().status != TestStatus::passed) continue;
    if (alone) test = found.mapped();
    if (!alone) test.status = TestStatus::flaky;
  }
  // A command that broke off has told of only some of its tests.
  std::ranges::copy_if(again.tests, std::back_inserter(sitting.tests),
                       [&](const TestResult& test) { return later.contains(test.name); });
  if (is_whole || !sitting.trouble) sitting.trouble = std::move(again.trouble);
}

}  // namespace fleet
