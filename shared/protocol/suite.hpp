#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/base/json_fwd.hpp"
#include "shared/judge/finding.hpp"

// What is told of a suite and its tests.

namespace fleet {

/// A line of a file in the snapshot.
struct Location {
  std::string path;
  int line = 1;

  auto operator<=>(const Location&) const = default;
  FLEET_MEMBERS(path, line);
};

/// One that is `quarantined` failed under a quarantine.
FLEET_ENUM(TestStatus, passed, flaky, xfailed, skipped, failed, timed_out, not_run, quarantined);
inline bool is_failure(TestStatus status) {
  return status == TestStatus::failed || status == TestStatus::timed_out;
}

enum class TestPhase : std::uint8_t { body, collection, setup, teardown };

constexpr auto enum_names(TestPhase /*tag*/) {
  return std::array{"call", "collect", "setup", "teardown"};
}

/// Somebody's word that a test's failure is to block nothing for a time.
struct TestQuarantine {
  /// A test's name, or a glob of names.
  std::string test;
  std::string owner;
  std::string reason;
  /// In ISO 8601.
  std::string expires_at;
  FLEET_MEMBERS(test, owner, reason, expires_at);
};

/// One test of a suite.
struct TestResult {
  std::string name;
  TestStatus status = TestStatus::not_run;
  /// Why it failed or was skipped; for a flaky one, how it failed at first.
  std::string message;
  std::string trace;
  double seconds = 0;
  /// Where it failed, or else where it is defined.
  std::optional<Location> location;
  /// At `collection` it stands for a whole file, whose tests are unknown.
  TestPhase phase = TestPhase::body;
  /// This tells the agent how it failed, and goes no further.
  FindingKind kind = FindingKind::exception;
  /// The snapshot's file that it was found in; empty if unknown.
  std::string file;
  /// The end of what it printed, if it failed.
  std::string output;
  /// Of a failure: false if the test fails in the same way at the base, or without one, did in the run before. Unset if
  /// neither is known.
  std::optional<bool> is_new;
  std::optional<TestQuarantine> quarantine;
  /// It did not run: its result is that of this run.
  std::optional<std::int64_t> reused_from;
  FLEET_MEMBERS(name, status, message, trace, seconds, location, phase, file, output, is_new, quarantine, reused_from);
};

inline bool has_failed(const TestResult& test) {
  return is_failure(test.status);
}

/// Which of a suite's tests a report holds. `notable` leaves out those that passed, unless they are quarantined.
FLEET_ENUM(TestDetail, all, notable);

struct TestPlace {
  std::string name;
  std::string file;
  FLEET_MEMBERS(name, file);
};

/// What a run has shown of the order of a suite's tests across files.
FLEET_ENUM(FileOrder, unknown, harmless, matters);

/// How a suite is to run. An `order_check` runs it whole, and then the files that failed without the others.
FLEET_ENUM(SuiteMode, split, whole, order_check);

/// The files and folders that a part's tests have used, each as a short digest of its path.
struct PartFiles {
  /// What they have left made, changed or removed, and the folders that it lies in.
  std::set<std::string> left;
  /// What they have read, listed or asked about.
  std::set<std::string> sought;
  FLEET_MEMBERS(left, sought);
};

/// What test files leave changed in their process, where later files may meet it.
struct LeftState {
  /// Such as "kernels.CACHE" or "os.environ['SEED']".
  std::set<std::string> names;
  /// The test files that leave it, and the modules that hold it.
  std::set<std::string> files;
  FLEET_MEMBERS(names, files);
};

/// What is known of a suite beyond its tests' results.
struct SuiteSurvey {
  /// The tests that its own command leaves out.
  Strings deselected;
  /// The snapshot's files in which it found tests.
  Strings files;
  FileOrder order = FileOrder::unknown;
  /// It ran too few of its tests, so it is no yardstick for later runs.
  bool falls_short = false;
  /// It has several files, and its tests take longer than its start does.
  bool gains_from_parts = false;
  /// The tests that the base would run, if they were counted. The coordinator does not keep them.
  std::optional<std::vector<TestPlace>> at_base;
  /// Only a part has them.
  std::optional<PartFiles> part_files;
  LeftState left_state;
  FLEET_MEMBERS(deselected, files, order, falls_short, gains_from_parts, at_base, part_files, left_state);
};

/// What a whole run left out.
struct Untested {
  /// Each as "suite: test". They were skipped or deselected in every cell.
  Strings tests;
  std::size_t test_count = 0;
  /// They look like tests, and no suite collects them.
  Strings files;
  FLEET_MEMBERS(tests, test_count, files);
};

}  // namespace fleet
