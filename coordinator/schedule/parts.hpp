#pragma once

#include <optional>
#include <vector>

#include "shared/protocol/result.hpp"
#include "shared/spec/run_settings.hpp"

namespace fleet {

struct TestToRun {
  std::string name;
  /// The tests of one group stay in one part.
  std::string group;
  /// Unset if it has never run.
  std::optional<double> seconds;
  /// See SuitePart.
  bool is_untried = false;
};

struct PlannedPart {
  /// In the suite's own order, which keeps the tests that share a fixture together.
  Strings tests;
  double seconds = 0;
  bool is_untried = false;
};

/// Parts that take about equally long, and about one for each of the `slots` that can run them. None is much shorter
/// than `start_seconds`, which each pays.
std::vector<PlannedPart> split_tests(const std::vector<TestToRun>& tests, int slots, double start_seconds,
                                     int most_parts);

/// Whether a test has left a file in one of the parts, and a test has sought it in another.
bool have_file_in_common(const std::vector<CellResult>& parts);

/// For so long after a run has shown that, a suite is not split.
constexpr int kDaysThatOrderMatters = 30;

struct PastSuiteRun {
  bool was_whole = false;
  FileOrder order = FileOrder::unknown;
  bool gains_from_parts = false;
  /// It was of this branch or pull request.
  bool is_own = false;
  double days_ago = 0;
};

struct SuiteOccasion {
  int slots = 1;
  RunEvent event = RunEvent::manual;
  bool must_be_whole = false;
  /// It is a rerun, and some parts have passed.
  bool has_kept_tests = false;
  /// Its files leave state in memory, and what has changed since they last ran together may meet that.
  bool may_meet_state = false;
};

/// `past` is that of the last kDaysThatOrderMatters, the latest first.
SuiteMode choose_mode(const SuiteSpec& suite, const SuiteOccasion& occasion, const std::vector<PastSuiteRun>& past);

}  // namespace fleet
