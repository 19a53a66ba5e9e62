#pragma once

#include "shared/base/json_fwd.hpp"
#include "shared/spec/benchmark_spec.hpp"
#include "shared/spec/grade_spec.hpp"
#include "shared/spec/suite_spec.hpp"

namespace fleet {

FLEET_ENUM(Sanitizer, memcheck, racecheck, initcheck, synccheck);

/// Which failures block a run that has a base.
enum class FailOn : std::uint8_t { all, new_only };
constexpr auto enum_names(FailOn /*tag*/) {
  return std::array{"all", "new"};
}

/// What started a run.
FLEET_ENUM(RunEvent, manual, pull_request, merge_group, push, nightly);

/// Under `audit` everything runs, and it is then asked whether a failure would have been passed over.
FLEET_ENUM(ReuseMode, off, on, audit);

/// What the coordinator knows of a run, beyond its config.
struct RunFacts {
  /// Whose files and secrets it has: its project's name, unless its repository has no right to that.
  std::string realm;
  RunEvent event = RunEvent::manual;
  std::string commit;
  std::string base_commit;
  std::string branch;
  std::int64_t pull = 0;
  /// The GPU arches that its matrix may run on.
  Strings archs;
  /// From the config's folder. Unset without a base, or if they are too many.
  std::optional<Strings> changed_files;
  /// Some cell needs a build or an environment first.
  bool prepares = false;
  FLEET_MEMBERS(realm, event, commit, base_commit, branch, pull, archs, changed_files, prepares);
};

/// What all of a run's cells share.
struct RunSettings {
  /// The config file's folder, relative to the snapshot's root.
  std::string directory = ".";
  Strings python_path{"."};
  Strings build_command;
  Variables build_variables;
  /// Folders within HOME that all snapshots share, beside those of known tools.
  Strings caches;
  double build_timeout = 200;
  double test_timeout = 300;
  FailOn fail_on = FailOn::all;
  bool fail_on_regression = true;
  /// By how much a worst error may grow, as a fraction of its tolerance.
  double warn_threshold = 0.1;
  std::vector<Sanitizer> sanitizers;
  std::vector<Profiler> profilers;
  /// The id of the one case to run, whose tensors are then kept. Empty: all.
  std::string only_case;
  /// The names of the only tests of suites to run. Empty: all.
  Strings only_tests;
  BenchmarkChoice benchmarks;
  /// In the whole run.
  std::size_t benchmark_count = 0;
  RunFacts facts;
  GradeSpec grade;
  ReuseMode reuse = ReuseMode::off;
  FLEET_MEMBERS(directory, python_path, build_command, build_variables, caches, build_timeout, test_timeout, fail_on,
                fail_on_regression, warn_threshold, sanitizers, profilers, only_case, only_tests, benchmarks,
                benchmark_count, facts, grade, reuse);
};
FLEET_DECLARE_JSON(RunSettings);

}  // namespace fleet
