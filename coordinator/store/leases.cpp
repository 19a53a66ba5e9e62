#include "coordinator/store/leases.hpp"

#include <fmt/core.h>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/schedule/policy.hpp"
#include "coordinator/store/secrets.hpp"
#include "coordinator/store/suite_runs.hpp"

namespace fleet {
namespace {

Asker read_agent(Database& database, const AgentKey& key, const std::string& pause, std::optional<double> renewal) {
  const Rows rows = database.run("agents.sync", {key.session, key.credential, renewal, kAgentProtocol});
  const Row& first = require_session(rows);
  if (renewal && first.text("pause") != pause) database.run("agents.set_pause", {first.integer("agent"), pause});
  Asker asker{key, first.text("pool"), first.text("name")};
  for (const Row& row : rows) {
    if (row.field("id")) asker.shards.push_back(shard_of(row));
  }
  return asker;
}

/// Most shards are passed on as the database has written them.
std::string complete_shard(Database& database, const Row& assignment, const std::string& secrets_key) {
  if (!assignment.boolean("has_secrets") && !assignment.boolean("has_suites")) return assignment.text("shard");
  auto shard = json_column<Shard>(assignment, "shard");
  if (assignment.boolean("has_secrets")) shard.secrets = open_secrets(database, shard, secrets_key);
  if (assignment.boolean("has_suites"))
    database.transact([&](Transaction& transaction) { direct_suites(transaction, shard); });
  return json_param(shard);
}

void fill_lanes(Database& database, Asker& asker) {
  Dealer dealer(database);
  dealer.refresh();
  while (dealer.deal(asker)) {
  }
}

}  // namespace

Response sync_agent(Database& database, Dispatcher& dispatcher, const AgentKey& key, const SyncRequest& request,
                    double lease_seconds, const std::string& secrets_key, bool again) {
  const std::string pause = abridged(request.pause, 300);
  // Short enough that an agent can lose a reply and still renew in time.
  const Seconds wait(std::min(request.wait_seconds, lease_seconds / 4));
  Asker asker = read_agent(database, key, pause, again ? std::nullopt : std::optional(lease_seconds));
  if (wait.count() <= 0) {
    fill_lanes(database, asker);
    asker = read_agent(database, key, pause, std::nullopt);
  }

  Strings revoked = request.held;
  Strings granted;
  for (const OpenShard& shard : asker.shards) {
    if (std::erase(revoked, shard.token) > 0) continue;
    for (const Row& row : database.run("shards.assignment", {shard.id, kLongestHold}))
      granted.push_back(complete_shard(database, row, secrets_key));
  }
  if (wait.count() > 0 && pause.empty()) dispatcher.ask(std::move(asker), again ? std::nullopt : std::optional(wait));
  return {.body = fmt::format(R"({{"granted":[{}],"revoked":{},"lease_seconds":{}}})"
                              "\n",
                              join(granted, ","), json_param(revoked), lease_seconds),
          .hold = granted.empty() && revoked.empty() ? wait : Seconds(0)};
}

}  // namespace fleet
