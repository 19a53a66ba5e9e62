#pragma once

#include "agent/stages/suite/built_suite.hpp"

namespace fleet {

/// What came of one or more of a suite's processes.
struct Sitting {
  std::vector<TestResult> tests;
  /// What went wrong that is none of the tests' doing.
  std::optional<CellResult> trouble;
  /// Of a listing: the tests depend on each other, or must not run side by side.
  bool is_indivisible = false;
  /// Those that the command leaves out.
  std::vector<TestPlace> deselected;
  /// Those that were left out as BuiltSuite::reusable allows.
  std::vector<TestResult> reused;
};

/// How one kind of runner is asked for its tests. The calls throw as BuiltSuite::run() does.
struct Harness {
  /// Those that can run have the status `not_run`. Null for a plain command.
  Sitting (*list)(const BuiltSuite& built);
  /// In one process, which may end before all of `names` have a result. A plain command runs all that it has.
  Sitting (*run)(const BuiltSuite& built, const Strings& names);
  /// Both in one process; what it does not get to stays `not_run`. Null if a listing costs next to nothing.
  Sitting (*list_and_run)(const BuiltSuite& built) = nullptr;
};

Harness command_harness();
Harness ctest_harness();
Harness gtest_harness();
Harness lit_harness();
/// For pytest and unittest.
Harness python_harness();

/// For a command that did not end well. `subject` is such as "pytest".
CellResult trouble_of(const BuiltSuite& built, const CommandEnd& end, const std::string& subject);

/// What a test's message begins with.
std::string describe(TestPhase phase);

/// Of a command that did not end well.
FindingKind kind_of(const CommandEnd& end);

/// Puts results in the place of the listed tests of their names, or else after those. Of two, a failure counts.
void fill_in(std::vector<TestResult>& listed, std::vector<TestResult> results);

/// One for each test that failed.
Findings findings_of(const std::vector<TestResult>& tests);

/// Follows a process that says when each test starts and ends, so that a crash or a hang falls on the right one.
class Witness {
 public:
  explicit Witness(const BuiltSuite& built) : built_(built) {}

  bool is_in(std::string_view name) const { return running_ == name; }
  bool is_in_test() const { return running_.has_value(); }
  void start(std::string name, TestPhase phase = TestPhase::body);
  void leave_phase() { phase_ = TestPhase::body; }
  void hear(std::string_view output) { output_.append(output); }
  /// Since the latest start.
  std::string heard() const { return output_.text(); }
  void add(TestResult test);
  /// With the one that is running, as failed.
  std::vector<TestResult> take_tests(const std::string& fate, TestStatus status, FindingKind kind);
  /// A process that was not stopped must end well, whether or not its tests failed.
  Sitting finish(const BuiltSuite& built, const CommandEnd& end, const std::string& subject);

 private:
  const BuiltSuite& built_;
  std::vector<TestResult> tests_;
  std::optional<std::string> running_;
  TestPhase phase_ = TestPhase::body;
  Clock::time_point start_;
  OutputTail output_;
};

}  // namespace fleet
