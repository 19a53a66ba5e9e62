#include "coordinator/schedule/parts.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace fleet {
namespace {

/// A part is lost with its agent, and keeps its device from other runs.
constexpr double kLongestPart = 300;
constexpr double kShortestTest = 1e-3;
/// Parts beyond one for each slot end no sooner, so their starts may cost this share at most.
constexpr double kShareOfStarts = 0.05;
constexpr double kDaysBetweenChecks = 7;
constexpr int kSplitsBetweenChecks = 10;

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

/// A run that somebody waits for is held up by a check only if no other run has made one.
bool is_check_due(RunEvent event, const std::vector<PastSuiteRun>& past) {
  const auto own = std::ranges::find_if(past, [](const PastSuiteRun& run) { return run.was_whole && run.is_own; });
  if (own != past.end() && own->order == FileOrder::unknown) return true;
  const auto check = std::ranges::find(past, FileOrder::harmless, &PastSuiteRun::order);
  if (check == past.end() || check->days_ago > kDaysBetweenChecks || event == RunEvent::nightly) return true;
  return event != RunEvent::pull_request && event != RunEvent::merge_group &&
         check - past.begin() >= kSplitsBetweenChecks;
}

}  // namespace

std::vector<PlannedPart> split_tests(const std::vector<TestToRun>& tests, int slots, double start_seconds,
                                     int most_parts) {
  if (tests.empty()) return {};
  const std::vector<double> seconds = estimate(tests);
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  std::map<std::string_view, std::size_t> numbers;
  std::vector<double> of_group;
  for (std::size_t test = 0; test < tests.size(); ++test) {
    const auto [group, is_new] = numbers.emplace(tests[test].group, of_group.size());
    (is_new ? of_group.emplace_back() : of_group[group->second]) += seconds[test];
  }
  const double lanes = std::max(slots, 1);
  const double longest = std::max(kLongestPart, 2 * start_seconds / kShareOfStarts);
  const double count = std::min({lanes * std::ceil(total / lanes / longest), total / std::max(start_seconds, 0.5),
                                 static_cast<double>(of_group.size()), static_cast<double>(most_parts)});
  std::vector<PlannedPart> parts(static_cast<std::size_t>(std::max(count, 1.0)));

  std::vector<std::size_t> longest_first(of_group.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::stable_sort(longest_first, std::greater(), [&](std::size_t group) { return of_group[group]; });
  std::vector<PlannedPart*> homes(of_group.size());
  for (const std::size_t group : longest_first) {
    homes[group] = &*std::ranges::min_element(parts, {}, &PlannedPart::seconds);
    homes[group]->seconds += of_group[group];
  }
  for (const TestToRun& test : tests) {
    PlannedPart& part = *homes[numbers.at(test.group)];
    part.tests.push_back(test.name);
    part.is_untried = part.is_untried || test.is_untried;
  }
  return parts;
}

bool have_file_in_common(const std::vector<CellResult>& parts) {
  std::vector<const PartFiles*> all;
  std::map<std::string_view, int> seekers;
  for (const CellResult& part : parts) {
    if (!part.survey || !part.survey->part_files) continue;
    all.push_back(&*part.survey->part_files);
    for (const auto& file : all.back()->sought) ++seekers[file];
  }
  return std::ranges::any_of(all, [&](const PartFiles* own) {
    const auto is_sought_elsewhere = [&](const std::string& file) {
      return seekers[file] > (own->sought.contains(file) ? 1 : 0);
    };
    return std::ranges::any_of(own->left, is_sought_elsewhere);
  });
}

SuiteMode choose_mode(const SuiteSpec& suite, const SuiteOccasion& occasion, const std::vector<PastSuiteRun>& past) {
  if (occasion.must_be_whole) return SuiteMode::whole;
  const bool order_matters = std::ranges::count(past, FileOrder::matters, &PastSuiteRun::order) > 0;
  if (occasion.has_kept_tests && !order_matters) return SuiteMode::split;
  if (occasion.slots <= 1 || suite.most_parts == 1) return SuiteMode::whole;
  if (suite.split_by == SplitBy::tests && !order_matters) return SuiteMode::split;
  if (!past.empty() && !past.front().gains_from_parts) return SuiteMode::whole;
  const bool is_in_doubt = order_matters || occasion.may_meet_state || is_check_due(occasion.event, past);
  return is_in_doubt ? SuiteMode::order_check : SuiteMode::split;
}

}  // namespace fleet
