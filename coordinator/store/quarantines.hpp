#pragma once

#include "coordinator/store/audit.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

struct CardIdentity {
  std::string agent;
  std::string device;
  std::string uuid;
  std::string host;
  bool ephemeral = false;
  std::string product;
  std::string driver;
  FLEET_MEMBERS(agent, device, uuid, host, ephemeral, product, driver);
};

/// What tells a card from all others, even when it comes back under another agent's name.
std::string key_of_card(const AgentProfile& agent, const Device& device);

struct Quarantine {
  std::int64_t id = 0;
  std::string pool;
  CardIdentity card;
  std::string evidence;
  std::string since;

  bool covers(const AgentProfile& agent, const Device& device) const;
  FLEET_MEMBERS(id, pool, card, evidence, since);
};

std::vector<Quarantine> load_quarantines(Transaction& transaction);

/// Whether the cells that were running on a device could have brought it down.
enum class Suspects : std::uint8_t { none, running_cells };

/// Gives the device no more work, and queues again what it holds and what it has settled in unfinished runs. The
/// agent's row must be locked. It does nothing to a device that is quarantined already.
void quarantine_device(Transaction& transaction, std::int64_t agent, const AgentProfile& profile,
                       const Ailment& ailment, Suspects suspects, const Actor& actor);
/// Throws a 404 unless it is in force.
void release_quarantine(Transaction& transaction, std::int64_t id, const Actor& actor);
/// Releases the devices that these cells of a run were running on when they failed.
void release_victims(Transaction& transaction, std::int64_t run, const std::vector<std::int64_t>& cells);

}  // namespace fleet
