#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "shared/base/environment.hpp"
#include "shared/base/json_fwd.hpp"
#include "shared/base/text.hpp"

namespace fleet {

enum class Profiler : std::uint8_t { usual, ncu, unitrace, vtune };
constexpr auto enum_names(Profiler /*tag*/) {
  return std::array{"default", "ncu", "unitrace", "vtune"};
}

/// What a suite's command is. All but a plain command can list their tests, and run some of them.
FLEET_ENUM(TestRunner, command, pytest, ctest, gtest, unittest, lit);

/// What stays together and in order when a suite is split.
FLEET_ENUM(SplitBy, files, tests);

/// In a suite's commands and globs, a folder that only this cell writes.
constexpr std::string_view kOutputFolder = "{output}";

/// Begins the name of an artifact that was made at the base, for the base of the next stage.
constexpr std::string_view kOfBase = "{base}/";

/// What a KernelFoundry task has beyond a suite.
struct TaskSpec {
  /// The methods of its test class that build it, and their arguments as a JSON object.
  Strings builders;
  std::string build_arguments;
  /// As its config spells them, which is how the builders know them.
  Strings archs;
  bool tests_reference = true;
  /// Its default profiler is another.
  bool is_opencl = false;
  std::optional<Profiler> profiler;
  std::optional<Profiler> reference_profiler;
  FLEET_MEMBERS(builders, build_arguments, archs, tests_reference, is_opencl, profiler, reference_profiler);
};

struct SuiteSpec {
  static constexpr const char* kTag = "suite";
  Strings command;
  TestRunner runner = TestRunner::command;
  /// In place of the project's.
  Strings build;
  Variables variables;
  std::optional<double> build_timeout;
  /// For each test, or for the whole of a plain command.
  std::optional<double> test_timeout;
  int retries = 0;
  int most_parts = 256;
  SplitBy split_by = SplitBy::files;
  /// Globs of the names of tests that need not run, or of the reasons for which they are skipped.
  Strings expected_skips;
  /// These three are globs of files that it writes.
  Strings results;
  Strings timings;
  Strings artifacts;
  /// What writes the timings.
  Strings timing_command;
  std::optional<TaskSpec> task;
  /// Another stage gets its artifacts.
  bool is_needed = false;
  FLEET_MEMBERS(command, runner, build, variables, build_timeout, test_timeout, retries, most_parts, split_by,
                expected_skips, results, timings, artifacts, timing_command, task, is_needed);
};

}  // namespace fleet
