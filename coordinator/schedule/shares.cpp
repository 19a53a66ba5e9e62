#include "coordinator/schedule/shares.hpp"

#include <algorithm>
#include <map>

namespace fleet {
namespace {

constexpr std::array kWeights{64.0, 8.0, 1.0};
/// As if each were given a shard first, so that on an idle fleet the higher priority leads.
constexpr double kNextShard = 10;

template <typename Key>
struct Tally {
  std::map<Key, double> seconds;

  double of(const Key& key) const {
    const auto found = seconds.find(key);
    return found != seconds.end() ? found->second : 0;
  }
};

}  // namespace

std::size_t choose_claimant(std::span<const Claimant* const> waiting, std::span<const UsedShare* const> usage) {
  Tally<Priority> priorities;
  Tally<std::tuple<Priority, std::string_view>> projects;
  Tally<std::tuple<Priority, std::string_view, std::string_view>> people;
  for (const UsedShare* used : usage) {
    const auto& [priority, project, owner] = used->claimant;
    priorities.seconds[priority] += used->seconds;
    projects.seconds[{priority, project}] += used->seconds;
    people.seconds[{priority, project, owner}] += used->seconds;
  }
  const auto rank = [&](const Claimant* claimant) {
    const auto& [priority, project, owner] = *claimant;
    return std::tuple((priorities.of(priority) + kNextShard) / kWeights.at(static_cast<std::size_t>(priority)),
                      priority, projects.of({priority, project}), people.of({priority, project, owner}));
  };
  return static_cast<std::size_t>(std::ranges::min_element(waiting, {}, rank) - waiting.begin());
}

}  // namespace fleet
