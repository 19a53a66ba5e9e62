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

/// Only a cell that had started can be what took a lost agent down, so only that one counts the loss.
void take_back_shards(Transaction& transaction, std::int64_t agent, bool lost) {
  const bool was_alone = lost && runs_one_op(transaction, agent, std::nullopt);
  for (const OpenShard& shard : load_open_shards(transaction, agent)) {
    LockedRun run(transaction, shard.run);
    for (const OpenAttempt& attempt : run.open_attempts(shard.id)) {
      if (lost && attempt.started) {
        run.fault(attempt, {.reason = "the agent stopped answering"}, Harm::agent, was_alone);
        transaction.run("agents.count_fault", {agent, shard.device});
      } else {
        run.release(attempt, lost ? "the agent stopped answering" : "the agent left", lost);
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

void throw_session_ended() {
  throw HttpError(410, "the session has ended; enrol again");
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
                  {row.integer("id"), json_param(profile), key.credential, key.session, lease_seconds});
  if (profile.ephemeral) transaction.run("slurm.note_enrolment", {profile.pool, profile.name, row.integer("id")});
  spdlog::info("agent {} enrolled with {}", profile.name, count_of(profile.devices.size(), "device"));
  return is_new;
}

HeldAgent hold_agent(Transaction& transaction, const AgentKey& key) {
  const Rows rows = transaction.run("agents.hold", {key.session, key.credential});
  if (rows.empty()) throw_session_ended();
  const Row& row = rows.front();
  return {row.integer("id"), row.text("pool"), row.text("name"), row.boolean("is_resting")};
}

LockedAgent lock_agent(Transaction& transaction, const AgentKey& key) {
  const Rows rows = transaction.run("agents.lock_by_session", {key.session, key.credential});
  if (rows.empty()) throw_session_ended();
  return {rows.front().integer("id"), json_column<AgentProfile>(rows.front(), "profile")};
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
          parse_name<ShardPhase>("phase", row.text("phase")),
          row.boolean("is_alone")};
}

std::vector<OpenShard> load_open_shards(Transaction& transaction, std::int64_t agent) {
  std::vector<OpenShard> shards;
  for (const Row& row : transaction.run("shards.of_agent", {agent})) shards.push_back(shard_of(row));
  return shards;
}

void dismiss_agent(Transaction& transaction, const AgentKey& key) {
  const LockedAgent agent = lock_agent(transaction, key);
  end_session(transaction, agent.id, false);
  spdlog::info("agent {} left", agent.profile.name);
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
