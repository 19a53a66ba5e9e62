#include "shared/perf/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "shared/stats/series.hpp"

namespace fleet {
namespace {

/// Two setups that change places more often than this are machines that take turns, and no upgrade or rollback.
constexpr int kMostSwitches = 4;
/// Fewer points say little of their own noise.
constexpr std::size_t kLongEnough = 10;
/// Until one setup has this many, nothing is known of the noise.
constexpr std::size_t kFewestToJudge = 6;

/// All that was timed under one driver, toolchain, timer and definition.
struct Setup {
  const Observation* first = nullptr;
  /// By place.
  std::vector<HistoryPoint> points;
  std::optional<double> creep;

  Values logarithms() const {
    Values logs;
    for (const HistoryPoint& point : points) logs.push_back(std::log(point.median));
    return logs;
  }
};

/// A step that one setup saw between two of its points.
struct Sighting {
  const HistoryPoint* before = nullptr;
  const HistoryPoint* after = nullptr;
  double size = 0;
  bool card_changed = false;

  std::size_t suspects() const { return after->place - before->place; }
};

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
  compare("timer", name_of(before.timer), name_of(after.timer));
  if (before.timer == after.timer && before.timer_version != after.timer_version)
    differences.emplace_back("gpufleet's timer changed");
  if (before.definition != after.definition) differences.emplace_back("the benchmark's definition changed");
  return differences;
}

/// Runs of one commit under one setup make one point, so that a change always lies between two commits.
std::vector<Setup> setups_in(const std::vector<Observation>& observations) {
  std::vector<Setup> setups;
  std::map<std::string, std::size_t> places;
  std::map<std::pair<std::size_t, std::size_t>, std::pair<Values, HistoryPoint>> points;
  for (const Observation& seen : observations) {
    const auto alike = std::ranges::find_if(
        setups, [&](const Setup& setup) { return differences_between(*setup.first, seen).empty(); });
    const auto setup = static_cast<std::size_t>(alike - setups.begin());
    if (setup == setups.size()) setups.push_back({&seen});
    const std::size_t place = places.emplace(seen.commit, places.size()).first->second;
    auto& [medians, point] = points[{setup, place}];
    medians.push_back(seen.median);
    point = {seen.commit, seen.run, median_of(medians), seen.platform.uuid, seen.cell, seen.committed_at, place};
  }
  for (auto& [key, timed] : points) setups[key.first].points.push_back(std::move(timed.second));
  return setups;
}

bool share_no_card(std::span<const HistoryPoint> before, std::span<const HistoryPoint> after) {
  std::set<std::string> cards;
  for (const HistoryPoint& point : before) cards.insert(point.uuid);
  return std::ranges::none_of(after, [&](const HistoryPoint& point) { return cards.contains(point.uuid); });
}

/// It also finds the setup's creep.
void look_for_steps(Setup& setup, double least, double usual_noise, std::vector<Sighting>& sightings) {
  const std::span<const HistoryPoint> points = setup.points;
  const Values series = setup.logarithms();
  const std::vector<Step> steps = find_steps(series, least, series.size() < kLongEnough ? usual_noise : 0);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::size_t at = steps[i].at;
    const std::size_t begin = i > 0 ? steps[i - 1].at : 0;
    const std::size_t end = i + 1 < steps.size() ? steps[i + 1].at : points.size();
    sightings.push_back({&points[at - 1], &points[at], steps[i].size,
                         share_no_card(points.subspan(begin, at - begin), points.subspan(at, end - at))});
  }
  if (const auto drift = find_drift(series, steps, least)) setup.creep = std::expm1(*drift);
}

/// Like steps that several setups saw over the same commits are one change, made by a commit that they all suspect.
std::vector<Sighting> merge_sightings(std::vector<Sighting> sightings, double least) {
  std::ranges::stable_sort(sightings, {}, &Sighting::suspects);
  std::vector<Sighting> merged;
  for (const Sighting& seen : sightings) {
    const auto same = std::ranges::find_if(merged, [&](const Sighting& known) {
      const double larger = std::max(std::fabs(known.size), std::fabs(seen.size));
      return known.before->place < seen.after->place && seen.before->place < known.after->place &&
             known.size * seen.size > 0 && std::fabs(known.size - seen.size) <= least + (larger / 2);
    });
    if (same == merged.end()) {
      merged.push_back(seen);
      continue;
    }
    if (seen.before->place > same->before->place) same->before = seen.before;
    if (seen.after->place < same->after->place) same->after = seen.after;
    same->card_changed = same->card_changed && seen.card_changed;
  }
  return merged;
}

struct Turn {
  const Setup* setup = nullptr;
  const HistoryPoint* point = nullptr;
};

/// Every point, by place.
std::vector<Turn> turns_of(const std::vector<Setup>& setups) {
  std::vector<Turn> turns;
  for (const Setup& setup : setups) {
    for (const HistoryPoint& point : setup.points) turns.push_back({&setup, &point});
  }
  std::ranges::stable_sort(turns, {}, [](const Turn& turn) { return turn.point->place; });
  return turns;
}

std::vector<Segment> segments_of(const std::vector<Setup>& setups, const std::vector<Sighting>& changes) {
  const std::vector<Turn> turns = turns_of(setups);
  std::map<std::pair<const Setup*, const Setup*>, int> switches;
  for (std::size_t i = 1; i < turns.size(); ++i) ++switches[std::minmax(turns[i - 1].setup, turns[i].setup)];

  std::vector<Segment> segments;
  std::map<const Setup*, std::size_t> latest;
  const Setup* previous = nullptr;
  for (const auto& [setup, point] : turns) {
    const auto known = latest.find(setup);
    const bool goes_on = known != latest.end() &&
                         (setup == previous || segments[known->second].points.back().place + 1 == point->place ||
                          switches[std::minmax(previous, setup)] > kMostSwitches);
    if (!goes_on) {
      latest[setup] = segments.size();
      segments.push_back({previous != nullptr ? differences_between(*previous->first, *setup->first) : Strings{},
                          setup->first->platform.driver, setup->first->platform.versions});
    }
    Segment& segment = segments[latest[setup]];
    segment.points.push_back(*point);
    for (const Sighting& change : changes) {
      if (change.after != point) continue;
      segment.changes.push_back(
          {point->commit, change.before->commit, std::expm1(change.size), change.card_changed, change.suspects()});
    }
    previous = setup;
  }
  for (const auto& [setup, segment] : latest) segments[segment].creep = setup->creep;
  return segments;
}

}  // namespace

std::vector<Segment> analyse_history(const std::vector<Observation>& observations, double min_effect) {
  std::vector<Setup> setups = setups_in(observations);
  if (setups.empty()) return {};
  const double least = std::log1p(min_effect);
  const Values longest =
      std::ranges::max_element(setups, {}, [](const Setup& setup) { return setup.points.size(); })->logarithms();
  const double usual_noise = measure_noise(longest, least);
  std::vector<Sighting> sightings;
  for (Setup& setup : setups) {
    if (longest.size() >= kFewestToJudge) look_for_steps(setup, least, usual_noise, sightings);
  }
  return segments_of(setups, merge_sightings(std::move(sightings), least));
}

double latest_time(const std::vector<Segment>& segments) {
  const HistoryPoint* latest = nullptr;
  for (const Segment& segment : segments) {
    const HistoryPoint& last = segment.points.back();
    if (latest == nullptr || std::tie(last.place, last.run) > std::tie(latest->place, latest->run)) latest = &last;
  }
  return latest != nullptr ? latest->median : 0;
}

}  // namespace fleet
