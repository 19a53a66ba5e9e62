#include "agent/stages/suite/sanitizing.hpp"

#include "agent/stages/suite/examination.hpp"
#include "agent/stages/tools/tools.hpp"
#include "shared/suites/conclusion.hpp"

namespace fleet {
namespace {

/// Any launcher takes the network away, so this one does nothing else.
bool fails_without_network(BuiltSuite& built, Examination& examination, const Strings& tests) {
  built.launcher = [] { return Strings{}; };
  const Sitting plain = examination.run_once(tests);
  return plain.trouble || is_failure(status_of(plain.tests));
}

}  // namespace

void sanitize_suite(BuiltSuite& built, const KeepArtifact& keep, Outcome& outcome) {
  if (built.cell().settings.sanitizers.empty()) return;
  CellResult& result = outcome.result;
  const Strings passed = names_of(result.tests, [](const TestResult& test) {
    return test.status == TestStatus::passed || test.status == TestStatus::flaky;
  });
  if (passed.empty()) return;
  const auto work = [&](Sanitizer /*sanitizer*/, const SanitizerWords& words) {
    built.launcher = [&] {
      Strings all = words();
      all.emplace_back("--require-cuda-init=no");   // Not every part of a suite needs the card.
      all.emplace_back("--show-backtrace=device");  // The host's frames are of Python, and are not shown.
      return all;
    };
    Examination examination(built);
    const Sitting sitting = examination.run_once(passed);
    CellResult trial = sitting.trouble.value_or(CellResult{status_of(sitting.tests)});
    const bool needs_network = is_failure(trial.status) && fails_without_network(built, examination, passed);
    built.launcher = nullptr;
    if (needs_network)
      return CellResult{.status = CellStatus::error,
                        .reason = "it has no network, and it fails without one",
                        .seconds = examination.spent().count()};
    const Strings failed = names_of(sitting.tests, has_failed);
    if (!sitting.trouble) trial.reason = failed.empty() ? "its tests did not all run" : some_of(failed) + " failed";
    trial.findings = findings_of(sitting.tests);
    trial.seconds = examination.spent().count();
    return trial;
  };
  sanitize(built.cell(), built.host(), work, keep, outcome);
  if (!result.failure || result.failure->location) return;
  TestResult blamed{.status = TestStatus::failed, .trace = result.failure->trace};
  built.tidy(blamed);
  result.failure->location = blamed.location;
}

}  // namespace fleet
