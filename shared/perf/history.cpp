#include "shared/perf/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "shared/stats/series.hpp"

namespace fleet {
namespace {

using Group = std::vector<const Observation*>;

Strings differences_between(const Observation& before, const Observation& after) {
  Strings differences;
  const auto compare = [&](const std::string& name, const std::string& was, const std::string& is) {
    if (was != is)
      differences.push_back(fmt::format("{} {} -> {}", name, was.empty() ? "none" : was, is.empty() ? "none" : is));
  };
  compare("driver", before.platform.driver, after.platform.driver);
  std::map<std::string, std::pair<std::string, std::string>> versions;
  for (const auto& [name, version] : before.platform.versions) versions[name].first = version;
  for (const auto& [name, version] : after.platform.versions) versions[name].second = version;
  for (const auto& [name, both] : versions) compare(name, both.first, both.second);
  if (before.definition != after.definition) differences.emplace_back("the benchmark's definition changed");
  return differences;
}

/// Runs of one commit make one point, so that a change always lies between two commits.
std::vector<HistoryPoint> points_of(const Group& group) {
  std::vector<HistoryPoint> points;
  std::map<std::string, std::pair<std::size_t, Values>> by_commit;
  for (const Observation* seen : group) {
    auto& [place, medians] = by_commit.try_emplace(seen->commit, points.size(), Values{}).first->second;
    if (medians.empty()) points.emplace_back();
    medians.push_back(seen->median);
    points[place] = {seen->commit, seen->run, median_of(medians), seen->platform.uuid};
  }
  return points;
}

bool share_no_card(std::span<const HistoryPoint> before, std::span<const HistoryPoint> after) {
  std::set<std::string> cards;
  for (const HistoryPoint& point : before) cards.insert(point.uuid);
  return std::ranges::none_of(after, [&](const HistoryPoint& point) { return cards.contains(point.uuid); });
}

void find_changes(Segment& segment, double least) {
  const std::span<const HistoryPoint> points = segment.points;
  Values series;
  for (const HistoryPoint& point : points) series.push_back(std::log(point.median));
  const std::vector<Step> steps = find_steps(series, least);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::size_t at = steps[i].at;
    const std::size_t begin = i > 0 ? steps[i - 1].at : 0;
    const std::size_t end = i + 1 < steps.size() ? steps[i + 1].at : points.size();
    segment.changes.push_back({points[at].commit, points[at - 1].commit, std::expm1(steps[i].size),
                               share_no_card(points.subspan(begin, at - begin), points.subspan(at, end - at))});
  }
  if (const auto drift = find_drift(series, steps, least)) segment.creep = std::expm1(*drift);
}

}  // namespace

std::vector<Segment> analyse_history(const std::vector<Observation>& observations, double min_effect) {
  std::vector<Group> groups;
  for (const Observation& seen : observations) {
    const auto alike = std::ranges::find_if(
        groups, [&](const Group& group) { return differences_between(*group.front(), seen).empty(); });
    (alike != groups.end() ? *alike : groups.emplace_back()).push_back(&seen);
  }
  std::vector<Segment> segments;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Observation& first = *groups[i].front();
    segments.push_back({i > 0 ? differences_between(*groups[i - 1].front(), first) : Strings{}, first.platform.driver,
                        first.platform.versions, points_of(groups[i])});
    find_changes(segments.back(), std::log1p(min_effect));
  }
  return segments;
}

}  // namespace fleet
