#include <algorithm>

#include "agent/stages/suite/harness.hpp"
#include "agent/stages/suite/harvest.hpp"
#include "agent/stages/suite/observation.hpp"
#include "shared/suites/result_files.hpp"

namespace fleet {
namespace {

Sitting read_results(const Harvest& harvest) {
  Sitting sitting;
  try {
    harvest.read_each([&](const fs::path& /*file*/, const std::string& content) {
      std::ranges::move(read_test_results(content), std::back_inserter(sitting.tests));
    });
  } catch (const InputError& error) {
    sitting.trouble = {CellStatus::error, error.what()};
  }
  return sitting;
}

/// The command itself stands as a test, under the suite's name, where its tests do not account for its end.
Sitting run_whole_command(const BuiltSuite& built, const Strings& /*names*/) {
  const Harvest harvest(built, built.suite().results, true);
  UserCommand command = built.command(built.suite().command);
  std::optional<Observation> observation;
  if (built.suite().results.empty()) observation.emplace(built, command);
  const Clock::time_point start = Clock::now();
  const CommandEnd end = built.run(command);
  Sitting sitting = observation ? observation->finish(end) : read_results(harvest);
  // An observed pytest ends well in spite of a test under a quarantine.
  const bool has_failure = std::ranges::any_of(sitting.tests, [&](const TestResult& test) {
    return has_failed(test) && (!observation || built.quarantine_of(test) == nullptr);
  });
  if (end.ok() && observation && sitting.tests.empty() && !sitting.trouble) {
    sitting.tests.push_back({.name = built.op().name, .status = TestStatus::passed, .seconds = since(start).count()});
  } else if (end.has_timed_out || (!end.ok() && (!has_failure || end.status.value_or(ExitStatus{}).code > 128))) {
    sitting.tests.push_back({built.op().name, end.has_timed_out ? TestStatus::timed_out : TestStatus::failed,
                             "the command " + built.describe(end), end.output.text(), since(start).count()});
    const bool lacks_memory = lower(end.output.text()).find("out of memory") != std::string::npos;
    sitting.tests.back().kind = lacks_memory ? FindingKind::out_of_memory : kind_of(end);
  }
  return sitting;
}

}  // namespace

Harness command_harness() {
  return {nullptr, run_whole_command};
}

}  // namespace fleet
