#include <algorithm>

#include "agent/stages/suite/harness.hpp"
#include "agent/stages/suite/harvest.hpp"
#include "shared/suites/result_files.hpp"

namespace fleet {
namespace {

/// The command itself stands as a test, under the suite's name, where its files do not account for its end.
Sitting run_whole_command(const BuiltSuite& built, const Strings& /*names*/) {
  const Harvest harvest(built, built.suite().results, true);
  const Clock::time_point start = Clock::now();
  const CommandEnd end = built.run(built.command(built.suite().command));
  Sitting sitting;
  try {
    harvest.read_each([&](const fs::path& /*file*/, const std::string& content) {
      std::ranges::move(read_test_results(content), std::back_inserter(sitting.tests));
    });
  } catch (const InputError& error) {
    sitting.trouble = {CellStatus::error, error.what()};
  }
  const bool has_failure = std::ranges::any_of(sitting.tests, has_failed);
  if (end.ok() && built.suite().results.empty()) {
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
