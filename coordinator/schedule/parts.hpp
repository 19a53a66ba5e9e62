#pragma once

#include <optional>
#include <vector>

#include "shared/base/text.hpp"

namespace fleet {

struct TestToRun {
  std::string name;
  /// Unset if it has never run.
  std::optional<double> seconds;
};

struct PlannedPart {
  /// In the suite's own order, which keeps the tests that share a fixture together.
  Strings tests;
  double seconds = 0;
};

/// Parts that take about equally long, and about one for each of the `slots` that can run them. None is much shorter
/// than `start_seconds`, which each pays.
std::vector<PlannedPart> split_tests(const std::vector<TestToRun>& tests, int slots, double start_seconds,
                                     int most_parts);

}  // namespace fleet
