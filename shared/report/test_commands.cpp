#include "shared/report/test_commands.hpp"

#include "shared/base/json.hpp"
#include "shared/report/wording.hpp"

namespace fleet {

Json with_test_commands(const RunReport& run, const CellReport& cell) {
  Json document = cell;
  for (std::size_t i = 0; i < cell.result.tests.size(); ++i) {
    const TestResult& test = cell.result.tests[i];
    if (is_red(test) || test.status == TestStatus::flaky)
      document.at("tests").at(i)["reproduce"] = command_to_run_alone(run, cell, test);
  }
  return document;
}

}  // namespace fleet
