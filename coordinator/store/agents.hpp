#pragma once

#include <string>
#include <vector>

#include "coordinator/store/audit.hpp"
#include "coordinator/store/roster.hpp"

namespace fleet {

/// What an agent shows with each call, as hashes.
struct AgentKey {
  std::string session;
  std::string credential;
};

struct HeldAgent {
  std::int64_t id = 0;
  std::string pool;
  std::string name;
  /// It is drained, or has paused.
  bool is_resting = false;
};

struct LockedAgent {
  std::int64_t id = 0;
  AgentProfile profile;
};

struct OpenShard {
  std::int64_t id = 0;
  std::string token;
  std::int64_t run = 0;
  std::string device;
  ShardPhase phase = ShardPhase::running;
  /// Its agent is given nothing else meanwhile.
  bool is_alone = false;
  /// The further devices of a cell that has several.
  Strings companions;

  bool is_on(const std::string& other) const { return device == other || contains(companions, other); }
};

/// Throws InputError unless it is this coordinator's. 0 stands for any that is older.
void require_protocol(int protocol);
/// The first row found for a session. Throws a 410 if there is none, and refuses an agent of another protocol.
const Row& require_session(const Rows& rows);

/// Throws a 409 while another process holds the name. False if the session was open already.
bool enrol_agent(Transaction& transaction, const AgentProfile& profile, const AgentKey& key, double lease_seconds);
/// Keeps its session from ending, and its devices from being quarantined. Throws as require_session() does.
HeldAgent hold_agent(Transaction& transaction, const AgentKey& key);
/// Keeps out all who would hold it. Throws as require_session() does.
LockedAgent lock_agent(Transaction& transaction, const AgentKey& key);
/// Throws a 404 if there is none.
LockedAgent lock_agent(Transaction& transaction, const std::string& pool, const std::string& name);

OpenShard shard_of(const Row& row);
std::vector<OpenShard> load_open_shards(Transaction& transaction, std::int64_t agent);

/// Ends a session at the agent's wish. Its cells go back to the queue, and nothing counts against them.
void dismiss_agent(Transaction& transaction, const AgentKey& key);
/// Pauses the agents that enrolled under an older protocol, and puts their cells back with nothing held against them.
/// Their sessions stay for the rest of their leases, so that a call can be told why it is refused.
void pause_outdated_agents(Transaction& transaction);
/// Ends one session whose lease has run out; false if there is none.
bool expire_one_agent(Transaction& transaction);
/// Takes a machine that is gone for good out of the default matrix, and revokes its own token.
void forget_agent(Transaction& transaction, const std::string& pool, const std::string& name);
/// A draining agent finishes what it holds and is given nothing more, even after it restarts.
void set_draining(Transaction& transaction, const std::string& pool, const std::string& name, bool draining);

}  // namespace fleet
