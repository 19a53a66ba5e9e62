#include "shared/suites/conclusion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "shared/judge/likeness.hpp"
#include "shared/suites/grades.hpp"

namespace fleet {
namespace {

constexpr std::array kFromBestToWorst{CellStatus::passed,   CellStatus::not_tested, CellStatus::cancelled,
                                      CellStatus::no_agent, CellStatus::error,      CellStatus::timed_out,
                                      CellStatus::failed};

CellStatus worse_of(CellStatus one, CellStatus other) {
  return std::ranges::max(one, other, {},
                          [](CellStatus status) { return std::ranges::find(kFromBestToWorst, status); });
}

bool has_run(const TestResult& test) {
  return test.status != TestStatus::skipped && test.status != TestStatus::not_run;
}

Strings names_with(const std::vector<TestResult>& tests, std::initializer_list<TestStatus> statuses) {
  Strings names;
  for (const TestResult& test : tests) {
    if (std::ranges::count(statuses, test.status) > 0) names.push_back(abridged(test.name, 150));
  }
  return names;
}

/// "needs sm_90 (12); no network (1)"
std::string describe_skips(const std::vector<TestResult>& tests) {
  std::map<std::string, int> counts;
  for (const TestResult& test : tests) {
    if (test.status == TestStatus::skipped)
      ++counts[test.message.empty() ? "no reason is given" : abridged(test.message, 150)];
  }
  Strings reasons;
  for (const auto& [reason, count] : counts) reasons.push_back(fmt::format("{} ({})", reason, count));
  return abridged(join(reasons, "; "), 600);
}

void add_part(CellResult& result, const CellResult& part, Strings& reasons) {
  result.seconds += part.seconds;
  result.timing_seconds += part.timing_seconds;
  result.regressed = result.regressed || part.regressed;
  std::ranges::copy(part.findings, std::back_inserter(result.findings));
  std::ranges::copy(part.benchmarks, std::back_inserter(result.benchmarks));
  for (const auto& note : part.notes) append_unique(result.notes, note);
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

CellResult conclude_suite(std::vector<TestResult> tests, const std::vector<CellResult>& parts) {
  const Strings failed = names_with(tests, {TestStatus::failed, TestStatus::timed_out});
  const Strings unrun = names_with(tests, {TestStatus::not_run});
  const Strings flaky = names_with(tests, {TestStatus::flaky});
  const std::size_t skipped = names_with(tests, {TestStatus::skipped}).size();
  const std::size_t run = tests.size() - unrun.size() - skipped;
  CellResult result{
      .status = status_of(tests), .cases = static_cast<int>(run), .failed_cases = static_cast<int>(failed.size())};

  Strings reasons;
  if (!failed.empty())
    reasons.push_back(fmt::format("{} of {} failed: {}", failed.size(), count_of(run, "test"), some_of(failed)));
  for (const CellResult& part : parts) add_part(result, part, reasons);
  if (!unrun.empty())
    reasons.push_back(fmt::format("{} did not run: {}", count_of(unrun.size(), "test"), some_of(unrun)));
  if (reasons.empty() && run == 0)
    reasons.push_back(tests.empty() ? "the suite has no test" : "every test was skipped: " + describe_skips(tests));
  result.reason = join(reasons, "\n");

  if (!flaky.empty()) result.notes.push_back("flaky, since they both failed and passed: " + some_of(flaky));
  if (skipped > 0 && run > 0)
    result.notes.push_back(fmt::format("it skipped {}: {}", count_of(skipped, "test"), describe_skips(tests)));
  result.fails_at_base = !failed.empty() && unrun.empty() && std::ranges::all_of(parts, [](const CellResult& part) {
    return part.reason.empty() && (!is_failure(part.status) || part.fails_at_base);
  });
  result.findings = representative(result.findings);
  result.grade = grade_of(tests, parts);
  result.tests = std::move(tests);
  return result;
}

}  // namespace fleet
