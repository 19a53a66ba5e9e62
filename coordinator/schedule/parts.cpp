#include "coordinator/schedule/parts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fleet {
namespace {

/// A part is lost with its agent, and keeps its device from other runs.
constexpr double kLongestPart = 300;
constexpr double kShortestTest = 1e-3;

/// A new test is taken for an average one.
std::vector<double> estimate(const std::vector<TestToRun>& tests) {
  double total = 0;
  int known = 0;
  for (const TestToRun& test : tests) {
    total += test.seconds.value_or(0);
    known += test.seconds ? 1 : 0;
  }
  std::vector<double> seconds;
  for (const TestToRun& test : tests)
    seconds.push_back(std::max(test.seconds.value_or(known > 0 ? total / known : 1), kShortestTest));
  return seconds;
}

}  // namespace

std::vector<PlannedPart> split_tests(const std::vector<TestToRun>& tests, int slots, double start_seconds,
                                     int most_parts) {
  if (tests.empty()) return {};
  const std::vector<double> seconds = estimate(tests);
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  const double lanes = std::max(slots, 1);
  const double count = std::min({lanes * std::ceil(total / lanes / kLongestPart), total / std::max(start_seconds, 0.5),
                                 static_cast<double>(tests.size()), static_cast<double>(most_parts)});
  std::vector<PlannedPart> parts(static_cast<std::size_t>(std::max(count, 1.0)));

  std::vector<std::size_t> longest_first(tests.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::stable_sort(longest_first, std::greater(), [&](std::size_t test) { return seconds[test]; });
  std::vector<PlannedPart*> homes(tests.size());
  for (const std::size_t test : longest_first) {
    homes[test] = &*std::ranges::min_element(parts, {}, &PlannedPart::seconds);
    homes[test]->seconds += seconds[test];
  }
  for (std::size_t test = 0; test < tests.size(); ++test) homes[test]->tests.push_back(tests[test].name);
  return parts;
}

}  // namespace fleet
