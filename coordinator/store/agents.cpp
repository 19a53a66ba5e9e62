#include "coordinator/store/agents.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "coordinator/db/counters.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/harms.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

void validate_profile(const AgentProfile& profile) {
  constexpr int kMostLanes = 1024;
  constexpr std::size_t kMostDevices = 256;
  require_name("an agent's name", profile.name);
  require_name("a pool's name", profile.pool);
  if (profile.on_demand) throw InputError("only a coordinator can enrol an on-demand agent");
  if (profile.devices.empty() || profile.devices.size() > kMostDevices)
    throw InputError(fmt::format("an agent must offer a device, and {} at most", kMostDevices));
  Strings ids;
  for (const Device& device : profile.devices) {
    require_name("a device's id", device.id);
    require_name("a device's arch", device.arch);
    if (contains(ids, device.id)) throw InputError("two devices have the id '" + device.id + "'");
    if (device.slots < 1 || device.slots > kMostLanes || device.lookahead < 0 || device.lookahead > kMostLanes) {
      throw InputError(
          fmt::format("device '{0}' must have 1 to {1} slots, and a lookahead of 0 to {1}", device.id, kMostLanes));
    }
    ids.push_back(device.id);
  }
}

void throw_if_ended(const Rows& session) {
  if (session.empty()) throw HttpError(410, "the session has ended; enrol again");
}

/// Only a cell that had started can be what took a lost agent down, so only that one counts the loss.
void take_back_shards(Transaction& transaction, std::int64_t agent, bool lost,
                      const char* otherwise = "the agent left") {
  const bool was_alone = lost && runs_one_op(transaction, agent, std::nullopt);
  for (const OpenShard& shard : load_open_shards(transaction, agent)) {
    LockedRun run(transaction, shard.run);
    for (const OpenAttempt& attempt : run.open_attempts(shard.id)) {
      if (lost && attempt.started) {
        run.fault(attempt, {.reason = "the agent stopped answering"}, Harm::agent, was_alone);
        transaction.run("agents.count_fault", {agent, shard.device});
      } else {
        run.release(attempt, lost ? "the agent stopped answering" : otherwise, lost);
      }
    }
    run.publish();
  }
}

void end_session(Transaction& transaction, std::int64_t agent, bool lost) {
  take_back_shards(transaction, agent, lost);
  if (transaction.run("agents.close_session", {agent}).front().boolean("ephemeral"))
    transaction.run("agents.forget", {agent});
}

Row lock_by_name(Transaction& transaction, const std::string& pool, const std::string& name) {
  Rows rows = transaction.run("agents.lock_by_name", {pool, name});
  if (rows.empty()) throw HttpError(404, fmt::format("there is no agent '{}' in pool '{}'", name, pool));
  return std::move(rows.front());
}

}  // namespace

void require_protocol(int protocol) {
  if (protocol == kAgentProtocol) return;
  throw InputError(fmt::format("the agent speaks {}, and this coordinator speaks {}; upgrade {}",
                               protocol > 0 ? fmt::format("protocol {}", protocol) : "an older protocol",
                               kAgentProtocol, protocol < kAgentProtocol ? "fleet-agent" : "fleet-coordinator"));
}

const Row& require_session(const Rows& rows) {
  throw_if_ended(rows);
  const int protocol = rows.front().count("protocol");
  // A newer coordinator has enrolled it, and a 503 sends it on to that one with its work.
  if (protocol > kAgentProtocol)
    throw HttpError(503, "this coordinator is older than the agent; upgrade fleet-coordinator");
  require_protocol(protocol);
  return rows.front();
}

bool enrol_agent(Transaction& transaction, const AgentProfile& profile, const AgentKey& key, double lease_seconds) {
  validate_profile(profile);
  for (const Row& own : transaction.run("tokens.of_agent", {profile.pool, profile.name})) {
    if (own.text("hash") != key.credential)
      throw HttpError(403, fmt::format("the name '{}' belongs to a machine that has a token of its own", profile.name));
  }
  transaction.run("agents.reserve", {profile.pool, profile.name, json_param(profile), key.credential});
  const Row row = lock_by_name(transaction, profile.pool, profile.name);
  if (json_column<AgentProfile>(row, "profile").on_demand)
    throw HttpError(403, fmt::format("the name '{}' stands for agents that the coordinator starts", profile.name));
  const bool is_new = row.field("session_hash") != key.session;
  if (is_new) {
    if (row.boolean("connected"))
      throw HttpError(409, fmt::format("an agent named '{}' is connected already", profile.name));
    take_back_shards(transaction, row.integer("id"), true);
  }
  transaction.run("agents.open_session",
                  {row.integer("id"), json_param(profile), key.credential, key.session, lease_seconds, kAgentProtocol});
  if (profile.ephemeral) transaction.run("slurm.note_enrolment", {profile.pool, profile.name, row.integer("id")});
  spdlog::info("agent {} enrolled with {}", profile.name, count_of(profile.devices.size(), "device"));
  return is_new;
}

HeldAgent hold_agent(Transaction& transaction, const AgentKey& key) {
  const Rows rows = transaction.run("agents.hold", {key.session, key.credential});
  const Row& row = require_session(rows);
  return {row.integer("id"), row.text("pool"), row.text("name"), row.boolean("is_resting")};
}

LockedAgent lock_agent(Transaction& transaction, const AgentKey& key) {
  const Rows rows = transaction.run("agents.lock_by_session", {key.session, key.credential});
  const Row& row = require_session(rows);
  return {row.integer("id"), json_column<AgentProfile>(row, "profile")};
}

LockedAgent lock_agent(Transaction& transaction, const std::string& pool, const std::string& name) {
  const Row row = lock_by_name(transaction, pool, name);
  return {row.integer("id"), json_column<AgentProfile>(row, "profile")};
}

OpenShard shard_of(const Row& row) {
  return {row.integer("id"),
          row.text("token"),
          row.integer("run"),
          row.text("device"),
          row.named<ShardPhase>("phase"),
          row.boolean("is_alone"),
          split(row.text("companions"), ' ')};
}

std::vector<OpenShard> load_open_shards(Transaction& transaction, std::int64_t agent) {
  std::vector<OpenShard> shards;
  for (const Row& row : transaction.run("shards.of_agent", {agent})) shards.push_back(shard_of(row));
  return shards;
}

void dismiss_agent(Transaction& transaction, const AgentKey& key) {
  // An agent of any protocol may leave, which frees its name for its successor.
  const Rows rows = transaction.run("agents.lock_by_session", {key.session, key.credential});
  throw_if_ended(rows);
  end_session(transaction, rows.front().integer("id"), false);
  spdlog::info("agent {} left", rows.front().text("name"));
}

void pause_outdated_agents(Transaction& transaction) {
  for (const Row& agent : transaction.run("agents.lock_outdated", {kAgentProtocol})) {
    take_back_shards(transaction, agent.integer("id"), false, "the agent's protocol is too old");
    transaction.run("agents.set_pause", {agent.integer("id"), "its protocol is too old; upgrade it"});
    spdlog::warn("agent {} gets no work until it is upgraded", agent.text("name"));
  }
}

bool expire_one_agent(Transaction& transaction) {
  const Rows rows = transaction.run("agents.lock_expired");
  if (rows.empty()) return false;
  end_session(transaction, rows.front().integer("id"), true);
  count_on_commit(transaction, "fleet_lost_leases_total", 1);
  spdlog::warn("agent {} stopped answering", rows.front().text("name"));
  return true;
}

void forget_agent(Transaction& transaction, const std::string& pool, const std::string& name) {
  const Row agent = lock_by_name(transaction, pool, name);
  if (agent.boolean("connected")) throw HttpError(409, fmt::format("agent '{}' is connected; stop it first", name));
  take_back_shards(transaction, agent.integer("id"), true);
  transaction.run("agents.forget", {agent.integer("id")});
  transaction.run("tokens.revoke_agent", {pool, name});
}

void set_draining(Transaction& transaction, const std::string& pool, const std::string& name, bool draining) {
  transaction.run("agents.set_draining", {lock_by_name(transaction, pool, name).integer("id"), draining});
}

}  // namespace fleet
