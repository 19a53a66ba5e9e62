#include "cli/report/summary.hpp"
#include "shared/report/markdown.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

using enum CellStatus;

CellReport cell(const std::string& op, DType dtype, const std::string& arch, CellStatus status,
                const std::string& reason = "") {
  return {.op = op, .dtype = dtype, .arch = arch, .result = {status, reason}};
}

TEST(Matrix, HasArchesAcrossAndLinesUpWideCharacters) {
  EXPECT_EQ(format_matrix({cell("加法", DType::float32, "cpu", passed), cell("加法", DType::float32, "sm_90", failed),
                           cell("relu6", DType::int8, "cpu", timed_out)},
                          Painter()),
            "                cpu        sm_90\n"
            "加法   float32  passed     failed\n"
            "relu6  int8     timed_out  -\n");
}

TEST(Matrix, ALongOneKeepsOnlyWhatDidNotPass) {
  std::vector<CellReport> cells;
  for (int i = 0; i < 100; ++i)
    cells.push_back(cell("op" + std::to_string(i), DType::float32, "cpu", i == 7 ? failed : passed));
  EXPECT_EQ(format_matrix(cells, Painter()),
            "on cpu  float32\nop7     failed\nand 99 rows in which every cell passed\n");
}

TEST(Causes, OneThatCellsShareIsToldOnceAndFailuresComeFirst) {
  EXPECT_EQ(format_causes(
                {cell("a", DType::float32, "ada", no_agent, "away"), cell("a", DType::float16, "ada", no_agent, "away"),
                 cell("b", DType::float32, "cpu", failed, "wrong")},
                Painter()),
            "failed: b float32 cpu\n  wrong\n\nno_agent: a float32,float16 ada\n  away\n\n");
}

TEST(Untested, IsToldInTheTerminalAndOnGitHubWithItsWholeCount) {
  RunReport run{.id = 1, .status = RunStatus::passed, .cells = {cell("unit", DType::float32, "cpu", passed)}};
  const auto reports = [&] { return format_run(run, Painter()) + format_markdown(run, {}); };
  const std::string plain = reports();
  run.untested = Untested{};
  EXPECT_EQ(reports(), plain);
  run.untested = {{"unit: t.py::gated"}, 40, {"<b>_test.py"}};
  for (const char* part : {"40 tests ran on no card:\n  unit: t.py::gated\n  and 39 more\n",
                           "No suite collects 1 test file:\n  <b>_test.py\n",
                           "#### Tests that ran on no card\n\n- `unit: t.py::gated`\n\nAnd 39 more.\n",
                           "#### Test files that no suite collects\n\n- `<b>_test.py`\n"})
    EXPECT_NE(reports().find(part), std::string::npos) << part;
}

TEST(Painter, UsersTextCannotDriveTheTerminal) {
  const std::string painted =
      Painter(true)({"\033[2J\r\xC2\x9B"
                     "31m\xFF",
                     Tone::bad});
  EXPECT_EQ(std::ranges::count(painted, '\033'), 2);
  EXPECT_EQ(painted.find_first_of("\r\x9B\xFF"), std::string::npos);
}

}  // namespace
}  // namespace fleet
