#include "agent/stages/suite/sanitizing.hpp"

#include "agent/stages/suite/examination.hpp"
#include "agent/stages/tools/tools.hpp"
#include "shared/suites/conclusion.hpp"

namespace fleet {

void sanitize_suite(BuiltSuite& built, const KeepArtifact& keep, Outcome& outcome) {
  if (built.cell().settings.sanitizers.empty()) return;
  CellResult& result = outcome.result;
  const Strings passed = names_of(result.tests, [](const TestResult& test) {
    return test.status == TestStatus::passed || test.status == TestStatus::flaky;
  });
  if (passed.empty()) return;
  const auto work = [&](Sanitizer /*sanitizer*/, const SanitizerWords& words) {
    built.launcher = words;
    Examination examination(built);
    const Sitting sitting = examination.run_once(passed);
    built.launcher = nullptr;
    CellResult trial = sitting.trouble.value_or(CellResult{status_of(sitting.tests)});
    const Strings failed = names_of(sitting.tests, has_failed);
    if (!sitting.trouble) trial.reason = failed.empty() ? "its tests did not all run" : some_of(failed) + " failed";
    trial.findings = findings_of(sitting.tests);
    trial.seconds = examination.spent().count();
    return trial;
  };
  // Not every part of a suite needs the card. The host's frames are of Python, and are not shown.
  sanitize(built.cell(), built.host(), {"--require-cuda-init=no", "--show-backtrace=device"}, work, keep, outcome);
  if (!result.failure || result.failure->location) return;
  TestResult blamed{.status = TestStatus::failed, .trace = result.failure->trace};
  built.tidy(blamed);
  result.failure->location = blamed.location;
}

}  // namespace fleet
