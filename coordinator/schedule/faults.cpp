#include "coordinator/schedule/faults.hpp"

#include <algorithm>
#include <set>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

std::set<Site> find_victims(const Faults& faults, Harm harm, bool only_if_alone = false) {
  std::set<Site> victims;
  for (const Fault& fault : faults) {
    if (fault.harm == harm && (fault.was_alone || !only_if_alone))
      victims.insert({fault.agent, harm == Harm::device ? fault.device : ""});
  }
  return victims;
}

}  // namespace

int count_harms(const Faults& faults) {
  return static_cast<int>(std::ssize(faults) - std::ranges::count(faults, Harm::none, &Fault::harm));
}

bool should_try(const Site& here, const Faults& faults, const std::vector<Candidate>& candidates) {
  const auto suspicion = [&](const Site& site) {
    return std::pair{std::ranges::count(faults, site.agent, &Fault::agent),
                     std::ranges::count(faults, site, &Fault::site)};
  };
  return faults.empty() || std::ranges::none_of(candidates, [&](const Candidate& other) {
           return suspicion(other.site) < suspicion(here);
         });
}

Fate decide_fate(const FaultRecord& record, const std::vector<Candidate>& candidates) {
  constexpr int kMostOfAKind = 3;
  const std::set<Site> dead = find_victims(record.of_run, Harm::device);
  const bool is_none_left =
      std::ranges::all_of(candidates, [&](const Candidate& candidate) { return dead.contains(candidate.site); });
  if (std::ssize(find_victims(record.of_op, Harm::device, true)) >= (is_none_left ? 2 : kMostOfAKind))
    return Fate::blame;
  const int harms = count_harms(record.own);
  std::set<Site> places = find_victims(record.own, Harm::agent);
  for (const Site& device : find_victims(record.own, Harm::device)) {
    if (!places.contains({device.agent, ""})) places.insert(device);
  }
  if (harms >= kMostOfAKind && record.own.back().was_alone) return places.size() > 1 ? Fate::blame : Fate::error;
  if (is_none_left && dead.size() > 1) return Fate::suspicion;
  return harms > kMostOfAKind || std::ssize(record.own) - harms >= kMostOfAKind ? Fate::error : Fate::retry;
}

}  // namespace fleet
