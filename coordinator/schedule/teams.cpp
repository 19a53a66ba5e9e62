#include "coordinator/schedule/teams.hpp"

#include <algorithm>

namespace fleet {

std::vector<const Device*> choose_team(const AgentProfile& agent, const std::vector<Candidate>& candidates, int size,
                                       const std::function<int(const Device&)>& load_of) {
  std::vector<const Device*> able;
  for (const Device& device : agent.devices) {
    if (std::ranges::binary_search(candidates, Site{agent.name, device.id}, {}, &Candidate::site))
      able.push_back(&device);
  }
  std::ranges::stable_sort(able, {}, [&](const Device* device) { return load_of(*device); });
  // The first model to have enough has the least load on its busiest device.
  for (auto last = able.begin(); last != able.end(); ++last) {
    std::vector<const Device*> team;
    std::copy_if(able.begin(), last + 1, std::back_inserter(team),
                 [&](const Device* each) { return can_team_up(**last, *each); });
    if (std::ssize(team) == size) return team;
  }
  return {};
}

bool should_try_machine(const std::string& agent, const Faults& faults, const std::vector<Candidate>& candidates) {
  const auto count_faults = [&](const std::string& name) { return std::ranges::count(faults, name, &Fault::agent); };
  return std::ranges::all_of(
      candidates, [&](const Candidate& other) { return count_faults(other.site.agent) >= count_faults(agent); });
}

}  // namespace fleet
