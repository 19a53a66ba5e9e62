#pragma once

#include <string>
#include <vector>

#include "shared/plan/demand.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

/// The agents of one pool, connected or not.
using Fleet = std::vector<AgentStatus>;

/// A device, by name.
struct Site {
  std::string agent;
  std::string device;

  auto operator<=>(const Site&) const = default;
};
FLEET_DECLARE_JSON(Site);

struct Candidate {
  Site site;
  /// How many shards it can hold.
  int lanes = 1;
  bool has_free_slot = false;
  /// How many of those can execute at once.
  int slots = 1;
};

/// The devices that take work and can run a demand.
std::vector<Candidate> find_candidates(const Demand& demand, const Fleet& fleet);
/// Why find_candidates() finds none.
std::string explain_unserved(const Demand& demand, const Fleet& fleet);

}  // namespace fleet
