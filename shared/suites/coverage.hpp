#pragma once

#include <set>

#include "shared/base/files.hpp"
#include "shared/protocol/result.hpp"
#include "shared/spec/suite_spec.hpp"

// Whether a suite has run enough of its tests to be called green.

namespace fleet {

bool looks_like_tests(const fs::path& path);
/// Code or data, and no document, that has the word "test" in its path.
bool is_helper_of_tests(const std::string& path);

bool has_run(const TestResult& test);
/// It has run, and was not expected to fail.
bool has_counted(const TestResult& test);
/// It stands for a file that could not be collected.
bool is_unloaded(const TestResult& test);
/// What keeps it with others when a suite is split: its file, or else the start of its name.
std::string group_of(const TestResult& test);

/// A suite's `expected_skips`.
class ExpectedSkips {
 public:
  explicit ExpectedSkips(const Strings& patterns);
  bool cover(const std::string& name, const std::string& reason = "") const;

 private:
  Strings of_names_;
  Strings of_reasons_;
};

/// "needs sm_90 (12); no network (1)"
std::string describe_skips(const std::vector<const TestResult*>& tests);

/// From its own results: a module was skipped, or most tests prove nothing. Empty if neither is so.
std::string find_gap(const std::vector<TestResult>& tests, const ExpectedSkips& expected);

/// What an earlier run of a suite, or its base, ran.
struct Yardstick {
  /// "the base", "run 12"
  std::string name;
  std::vector<TestPlace> tests;
  /// The files that differ from its, from the snapshot's root.
  std::set<std::string> changed_files;
  /// Its command or variables were others.
  bool was_asked_otherwise = false;
  /// Otherwise it is another branch's, which may have tests that this one never had.
  bool is_ancestor = true;
};

/// Makes `result` incomplete if it has run clearly fewer tests, beyond those that the change removes.
void compare_coverage(const std::vector<TestResult>& tests, const SuiteSpec& suite, const Yardstick& yardstick,
                      CellResult& result);

}  // namespace fleet
