#include "coordinator/store/leases.hpp"

#include <set>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/metrics/counters.hpp"
#include "coordinator/schedule/policy.hpp"
#include "coordinator/store/queues.hpp"
#include "shared/base/digest.hpp"

namespace fleet {
namespace {

/// A build holds no slot, but it does take the machine's cores.
constexpr int kMostBuildsPerDevice = 2;

/// Grants one shard to an agent, if there is one that it should have.
class Dealer {
 public:
  Dealer(Transaction& transaction, const AgentKey& key)
      : transaction_(transaction),
        agent_(lock_agent(transaction, key)),
        shards_(load_open_shards(transaction, agent_.id)) {}

  bool deal() {
    std::vector<Device> devices = agent_.profile.devices;
    std::erase_if(devices, [&](const Device& device) {
      return count(device, ShardPhase::running) >= device.slots + device.lookahead;
    });
    if (devices.empty() || agent_.draining) return false;
    std::ranges::stable_sort(devices, {}, [&](const Device& device) { return count(device, ShardPhase::running); });

    const std::vector<WaitingQueue> queues = load_waiting_queues(transaction_, agent_.profile.pool);
    if (queues.empty()) return false;
    fleet_ = load_fleet(transaction_, agent_.profile.pool);
    std::set<std::pair<std::int64_t, std::string>> tried;
    for (const WaitingQueue& queue : queues) {
      for (const Device& device : devices) {
        if (suits(queue, device) && tried.emplace(queue.run, device.id).second && deal_from(queue.run, device))
          return true;
      }
    }
    return false;
  }

 private:
  int count(const Device& device, ShardPhase phase, std::optional<std::int64_t> run = std::nullopt) const {
    return static_cast<int>(std::ranges::count_if(shards_, [&](const OpenShard& shard) {
      return shard.device == device.id && shard.phase == phase && run.value_or(shard.run) == shard.run;
    }));
  }

  Site site_of(const Device& device) const { return {agent_.profile.name, device.id}; }

  bool suits(const WaitingQueue& queue, const Device& device) const {
    return !queue.at_limit() && can_run(queue.demand, agent_.profile, device) &&
           count(device, ShardPhase::building, queue.run) == 0 &&
           has_room(device, count(device, ShardPhase::running), site_of(device), find_candidates(queue.demand, fleet_));
  }

  bool deal_from(std::int64_t run_id, const Device& device) {
    LockedRun run(transaction_, run_id);
    if (run.builds() && count(device, ShardPhase::building) >= kMostBuildsPerDevice) return false;
    const std::vector<std::int64_t> cells = choose_cells(run, device);
    if (cells.empty()) return false;

    const Whereabouts where{agent_.profile.name, device.id,      device.arch,  device.family,
                            device.card,         device.product, device.driver};
    transaction_.run("shards.open",
                     {random_hex(16), run_id, agent_.id, device.id, json_param(where),
                      name_of(run.builds() ? ShardPhase::building : ShardPhase::running), json_param(cells)});
    for (const Row& row : transaction_.run("queues.note_first_lease", {run_id, json_param(cells)}))
      count_on_commit(transaction_, "fleet_queue_wait_seconds", row.real("seconds"), {{"arch", row.text("arch")}});
    transaction_.run("runs.start", {run_id});
    run.publish();
    return true;
  }

  /// Reads the queues again, now that the run's lock keeps them still.
  std::vector<std::int64_t> choose_cells(const LockedRun& run, const Device& device) {
    std::map<int, std::vector<Candidate>> candidates;
    double waiting_seconds = 0;
    int lanes = 0;
    for (const WaitingQueue& queue : load_waiting_queues(transaction_, run.pool(), run.id())) {
      if (!suits(queue, device)) continue;
      candidates[queue.number] = find_candidates(queue.demand, fleet_);
      waiting_seconds += queue.seconds;
      lanes = std::max(lanes, count_lanes(candidates[queue.number], queue.parallel_jobs));
    }
    // Work that few devices can do comes first.
    Json ranks = Json::array();
    for (const auto& [queue, able] : candidates) ranks.push_back({{"number", queue}, {"rank", able.size()}});

    std::vector<std::int64_t> cells;
    std::vector<double> estimates;
    for (const Row& row : transaction_.run("cells.waiting", {run.id(), dump_json(ranks)})) {
      if (!should_try(site_of(device), json_column<std::vector<Site>>(row, "faults"), candidates[row.count("queue")]))
        continue;
      cells.push_back(row.integer("id"));
      estimates.push_back(row.real("estimate"));
    }
    cells.resize(shard_size(estimates, waiting_seconds, lanes));
    return cells;
  }

  Transaction& transaction_;
  LockedAgent agent_;
  std::vector<OpenShard> shards_;
  Fleet fleet_;
};

}  // namespace

SyncReply sync_agent(Database& database, const AgentKey& key, const Strings& held, double lease_seconds, bool renew) {
  if (renew) {
    database.transact([&](Transaction& transaction) {
      transaction.run("agents.renew", {lock_agent(transaction, key).id, lease_seconds});
    });
  }
  // A transaction for each shard keeps a run's lock short, so agents that wake together take turns.
  while (database.transact([&](Transaction& transaction) { return Dealer(transaction, key).deal(); })) {
  }
  return database.transact([&](Transaction& transaction) {
    SyncReply reply{.revoked = held, .lease_seconds = lease_seconds};
    for (const OpenShard& shard : load_open_shards(transaction, lock_agent(transaction, key).id)) {
      if (std::erase(reply.revoked, shard.token) > 0) continue;
      reply.granted.push_back(json_column<Shard>(transaction.run("shards.assignment", {shard.id}).at(0), "shard"));
    }
    return reply;
  });
}

}  // namespace fleet
