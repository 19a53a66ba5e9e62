#include "shared/suites/conclusion.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/judge/likeness.hpp"
#include "shared/suites/coverage.hpp"
#include "shared/suites/grades.hpp"
#include "shared/suites/left_state.hpp"

namespace fleet {
namespace {

constexpr std::array kFromBestToWorst{CellStatus::passed,   CellStatus::not_tested, CellStatus::cancelled,
                                      CellStatus::no_agent, CellStatus::error,      CellStatus::timed_out,
                                      CellStatus::failed};

CellStatus worse_of(CellStatus one, CellStatus other) {
  return std::ranges::max(one, other, {},
                          [](CellStatus status) { return std::ranges::find(kFromBestToWorst, status); });
}

Strings names_with(const std::vector<TestResult>& tests, std::initializer_list<TestStatus> statuses) {
  Strings names;
  for (const TestResult& test : tests) {
    if (std::ranges::count(statuses, test.status) > 0) names.push_back(abridged(test.name, 150));
  }
  return names;
}

void add_notes(const std::vector<TestResult>& tests, CellResult& result) {
  if (const Strings flaky = names_with(tests, {TestStatus::flaky}); !flaky.empty())
    result.notes.push_back("flaky, since they both failed and passed: " + some_of(flaky));
  if (const Strings held = names_with(tests, {TestStatus::quarantined}); !held.empty())
    result.notes.push_back("these failed under a quarantine: " + some_of(held));
  std::vector<const TestResult*> skipped;
  for (const TestResult& test : tests) {
    if (test.status == TestStatus::skipped) skipped.push_back(&test);
  }
  if (!skipped.empty() && (result.cases > 0 || result.status == CellStatus::unsupported))
    result.notes.push_back(fmt::format("it skipped {}: {}", count_of(skipped.size(), "test"), describe_skips(skipped)));
  if (result.survey && result.survey->order == FileOrder::matters)
    result.notes.emplace_back("one of its files affects another, so a test may end otherwise when run alone");
  if (result.survey && !result.survey->deselected.empty())
    result.notes.push_back("its command deselects " + count_of(result.survey->deselected.size(), "test"));
}

/// A cell counts as reused if all its tests are.
void add_reuse(const std::vector<TestResult>& tests, CellResult& result) {
  std::set<std::int64_t> runs;
  std::size_t reused = 0;
  for (const TestResult& test : tests) {
    if (test.reused_from) runs.insert(*test.reused_from);
    reused += test.reused_from || test.phase == TestPhase::collection ? 1 : 0;
  }
  if (runs.empty()) return;
  if (reused == tests.size() && is_pass(result.status)) {
    result.reused_from = *runs.rbegin();
    return;
  }
  Strings numbers;
  for (const std::int64_t run : runs) numbers.push_back(std::to_string(run));
  result.notes.push_back(fmt::format("{} of its {} are reused from {} {}", reused, count_of(tests.size(), "test"),
                                     runs.size() > 1 ? "runs" : "run", some_of(numbers)));
}

/// The first is the suite's own, and parts add what they have found out.
void add_survey(CellResult& result, const SuiteSurvey& survey) {
  SuiteSurvey& all = result.survey ? *result.survey : result.survey.emplace(survey);
  all.order = std::max(all.order, survey.order);
  add_state(all.left_state, survey.left_state);
  if (survey.at_base) all.at_base = survey.at_base;
}

void add_part(CellResult& result, const CellResult& part, Strings& reasons) {
  result.seconds += part.seconds;
  result.timing_seconds += part.timing_seconds;
  if (part.gpu_seconds) result.gpu_seconds = result.gpu_seconds.value_or(GpuSeconds{}) += *part.gpu_seconds;
  result.missed_by_reuse += part.missed_by_reuse;
  result.regressed = result.regressed || part.regressed;
  std::ranges::copy(part.findings, std::back_inserter(result.findings));
  std::ranges::copy(part.benchmarks, std::back_inserter(result.benchmarks));
  for (const auto& note : part.notes) append_unique(result.notes, note);
  if (part.survey) add_survey(result, *part.survey);
  if (part.reason.empty()) return;
  result.status = worse_of(result.status, part.status);
  append_unique(reasons, part.reason);
  if (!result.failure) result.failure = part.failure;
}

}  // namespace

CellStatus status_of(const std::vector<TestResult>& tests) {
  const auto has = [&](TestStatus status) { return std::ranges::count(tests, status, &TestResult::status) > 0; };
  if (has(TestStatus::failed)) return CellStatus::failed;
  if (has(TestStatus::timed_out)) return CellStatus::timed_out;
  return has(TestStatus::not_run) || std::ranges::none_of(tests, has_run) ? CellStatus::not_tested : CellStatus::passed;
}

CellResult conclude_suite(std::vector<TestResult> tests, const std::vector<CellResult>& parts, const SuiteSpec& suite) {
  const Strings failed = names_with(tests, {TestStatus::failed, TestStatus::timed_out});
  const Strings unrun = names_with(tests, {TestStatus::not_run});
  const auto run = static_cast<std::size_t>(std::ranges::count_if(tests, has_run));
  CellResult result{
      .status = status_of(tests), .cases = static_cast<int>(run), .failed_cases = static_cast<int>(failed.size())};

  Strings reasons;
  if (!failed.empty())
    reasons.push_back(fmt::format("{} of {} failed: {}", failed.size(), count_of(run, "test"), some_of(failed)));
  for (const CellResult& part : parts) add_part(result, part, reasons);
  if (!unrun.empty())
    reasons.push_back(fmt::format("{} did not run: {}", count_of(unrun.size(), "test"), some_of(unrun)));
  const std::string gap = unrun.empty() ? find_gap(tests, ExpectedSkips(suite.expected_skips)) : "";
  if (!gap.empty()) {
    reasons.push_back(gap);
    result.status = worse_of(result.status, CellStatus::not_tested);
  }
  if (reasons.empty() && run == 0) {
    reasons.emplace_back(tests.empty() ? "the suite has no test" : "every test was skipped, as the config expects");
    if (!tests.empty()) result.status = CellStatus::unsupported;
  }
  result.reason = join(reasons, "\n");
  add_notes(tests, result);
  add_reuse(tests, result);

  const auto is_troubled = [](const CellResult& part) { return !part.reason.empty() && !part.regressed; };
  const bool is_complete = gap.empty() && unrun.empty() && std::ranges::none_of(tests, is_unloaded);
  if (result.survey)
    result.survey->falls_short = !is_complete || tests.empty() || std::ranges::any_of(parts, is_troubled);
  result.fails_at_base = !failed.empty() && is_complete && std::ranges::all_of(parts, [](const CellResult& part) {
    return part.reason.empty() && (!is_failure(part.status) || part.fails_at_base);
  });
  result.findings = representative(result.findings);
  result.grade = grade_of(tests, parts);
  result.tests = std::move(tests);
  return result;
}

}  // namespace fleet
