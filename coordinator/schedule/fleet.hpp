#pragma once

#include <map>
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
  FLEET_MEMBERS(agent, device);
};

struct Candidate {
  Site site;
  /// How many shards it can hold.
  int lanes = 1;
  bool has_free_slot = false;
  /// How many of those can execute at once.
  int slots = 1;
};

/// How many shards each device is running.
using Loads = std::map<Site, int>;

/// Null if the agent has no such device.
const DeviceUse* find_use(const AgentStatus& agent, const std::string& device);
bool is_quarantined(const AgentStatus& agent, const std::string& device);
bool takes_work(const AgentStatus& agent, const Device& device);

/// The devices that take work and can run a demand.
std::vector<Candidate> find_candidates(const Demand& demand, const Fleet& fleet);
/// The same, with their free slots as of `loads`.
std::vector<Candidate> with_loads(std::vector<Candidate> candidates, const Loads& loads);
/// An on-demand agent that could run it, and that can be started; else null.
const AgentStatus* find_expected(const Demand& demand, const Fleet& fleet);
/// Why find_candidates() finds none.
std::string explain_unserved(const Demand& demand, const Fleet& fleet);

}  // namespace fleet
