#include "coordinator/schedule/parts.hpp"
#include "shared/suites/summary_lines.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

TEST(SuiteParts, KeepAFileTogetherAndInOrder) {
  const std::vector<TestToRun> tests{{"a1", "a", 5}, {"b1", "b", 30}, {"a2", "a", 5, true}, {"c1", "c", 15}};
  const std::vector<PlannedPart> parts = split_tests(tests, 2, 1, 256);
  ASSERT_EQ(parts.size(), 2U);
  EXPECT_EQ(parts[0].tests, (Strings{"b1"}));
  EXPECT_EQ(parts[1].tests, (Strings{"a1", "a2", "c1"}));
  EXPECT_EQ(std::pair(parts[0].is_untried, parts[1].is_untried), std::pair(false, true));
}

TEST(SuiteParts, SpendLittleOnTheirStarts) {
  std::vector<TestToRun> tests;
  for (int i = 0; i < 2000; ++i) tests.push_back({std::to_string(i), std::to_string(i), 1});
  EXPECT_EQ(split_tests(tests, 2, 1, 256).size(), 8U);
  EXPECT_EQ(split_tests(tests, 2, 30, 256).size(), 2U);
}

TEST(SuiteParts, HaveAFileInCommonOnlyIfOneLeavesWhatAnotherSeeks) {
  const auto part = [](PartFiles files) { return CellResult{.survey = SuiteSurvey{.part_files = std::move(files)}}; };
  EXPECT_FALSE(have_file_in_common({part({{"a"}, {"a", "c"}}), part({{"b"}, {"b", "c"}}), {}}));
  EXPECT_TRUE(have_file_in_common({part({{"a"}, {"a"}}), part({{}, {"a"}})}));
  EXPECT_TRUE(have_file_in_common({part({{}, {"a"}}), {}, part({{"a"}, {}})}));
}

SuiteMode mode_after(int splits, double days, RunEvent event, int slots = 4) {
  std::vector<PastSuiteRun> past(static_cast<std::size_t>(splits), {.gains_from_parts = true});
  past.push_back({true, FileOrder::harmless, true, false, days});
  return choose_mode({}, {slots, event}, past);
}

TEST(SuiteMode, ChecksOrderNowAndThenAndSparesPullRequests) {
  EXPECT_EQ(choose_mode({}, {4}, {}), SuiteMode::order_check);
  EXPECT_EQ(mode_after(9, 6, RunEvent::push), SuiteMode::split);
  EXPECT_EQ(mode_after(10, 6, RunEvent::push), SuiteMode::order_check);
  EXPECT_EQ(mode_after(50, 6, RunEvent::pull_request), SuiteMode::split);
  EXPECT_EQ(mode_after(0, 8, RunEvent::pull_request), SuiteMode::order_check);
  EXPECT_EQ(mode_after(0, 0, RunEvent::nightly), SuiteMode::order_check);
  EXPECT_EQ(mode_after(0, 0, RunEvent::push, 1), SuiteMode::whole);
}

TEST(SuiteMode, DoesNotSplitWhatFailedWholeOnThisBranchUnexplained) {
  const std::vector<PastSuiteRun> past{{true, FileOrder::harmless, true, false},
                                       {true, FileOrder::unknown, true, true}};
  EXPECT_EQ(choose_mode({}, {4, RunEvent::pull_request}, past), SuiteMode::order_check);
}

TEST(SummaryLines, CountWhatPytestAndUnittestPrintLast) {
  SummaryLines lines;
  lines.read("3 apples in 2.0s\n");
  EXPECT_FALSE(lines.has_any());
  for (const char* line :
       {"\x1b[33m=== 1 failed, 2 passed, 4 skipped, 9 deselected, 1 warning in 61.20s (0:01:01) ===\n",
        "Ran 10 tests in 0.003s\n", "\n", "FAILED (errors=2, skipped=1, expected failures=3)\n"})
    lines.read(line);
  EXPECT_EQ(std::tuple(lines.total(), lines.failed(), lines.idle()), std::tuple(17, 3, 8));
}

}  // namespace
}  // namespace fleet
