#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/db/database.hpp"
#include "coordinator/schedule/fleet.hpp"

namespace fleet {

/// What an agent shows with each call.
struct AgentKey {
  std::string session;
  /// Its token's hash.
  std::string credential;
};

struct LockedAgent {
  std::int64_t id = 0;
  AgentProfile profile;
  bool draining = false;
};

struct OpenShard {
  std::int64_t id = 0;
  std::string token;
  std::int64_t run = 0;
  std::string device;
  ShardPhase phase = ShardPhase::running;
};

/// Throws a 409 while another process holds the name.
void enrol_agent(Transaction& transaction, const AgentProfile& profile, const AgentKey& key, double lease_seconds);
/// Throws a 410 if the session has ended.
LockedAgent lock_agent(Transaction& transaction, const AgentKey& key);
std::vector<OpenShard> load_open_shards(Transaction& transaction, std::int64_t agent);

/// Ends a session at the agent's wish. Its cells go back to the queue, and nothing counts against them.
void dismiss_agent(Transaction& transaction, const AgentKey& key);
/// Ends one session whose lease has run out; false if there is none.
bool expire_one_agent(Transaction& transaction);
/// Takes a machine that is gone for good out of the default matrix.
void forget_agent(Transaction& transaction, const std::string& pool, const std::string& name);
/// A draining agent finishes what it holds and is given nothing more, even after it restarts.
void set_draining(Transaction& transaction, const std::string& pool, const std::string& name, bool draining);

/// Without a pool, every agent.
Fleet load_fleet(Transaction& transaction, const std::optional<std::string>& pool);

}  // namespace fleet
