#include "shared/protocol/result.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(Mismatch, output, index, actual, expected, atol, rtol, wrong_elements, elements, histogram, pattern,
                  allowance);
FLEET_DEFINE_JSON(Location, path, line);
FLEET_DEFINE_JSON(Failure, case_id, inputs, mismatch, trace, location, smallest_case, condition, is_lasting);
FLEET_DEFINE_JSON(TestResult, name, status, message, trace, seconds, location);
FLEET_DEFINE_JSON(CellResult, status, reason, cases, failed_cases, refused_cases, worst_error, seconds, failure, notes,
                  regressed, accuracy, benchmarks, timing_seconds, fails_at_base, excuse, kernel, tests);

void CellResult::add_regression(const std::string& what) {
  status = CellStatus::failed;
  regressed = true;
  reason += (reason.empty() ? "" : "\n") + what;
}

}  // namespace fleet
