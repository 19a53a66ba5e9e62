#include "coordinator/store/sweeper.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <set>

#include "coordinator/db/chores.hpp"
#include "coordinator/store/agents.hpp"
#include "coordinator/store/queues.hpp"

namespace fleet {
namespace {

constexpr Seconds kInterval{0.5};

std::set<std::int64_t> find_runs_to_review(Transaction& transaction, double no_agent_timeout) {
  std::shared_ptr<const Roster> roster;
  std::set<std::int64_t> runs;
  for (const WaitingQueue& queue : load_waiting_queues(transaction)) {
    if (!roster) roster = load_roster(transaction);
    if (needs_review(transaction, queue, *roster, no_agent_timeout)) runs.insert(queue.run);
  }
  return runs;
}

void beat(Database& database, double lease_seconds) {
  if (const Rows spared = database.run("agents.beat", {lease_seconds}); !spared.empty())
    spdlog::info("the fleet was out of service, so {} got a new lease", count_of(spared.size(), "agent"));
}

void sweep(Database& database, double no_agent_timeout) {
  database.run("agents.end_expectations");
  while (database.transact(expire_one_agent)) {
  }
  for (const std::int64_t id : database.transact(find_runs_to_review, no_agent_timeout)) {
    database.transact([&](Transaction& transaction) {
      LockedRun run(transaction, id);
      review_queues(transaction, run, no_agent_timeout);
      run.publish();
    });
  }
  database.transact([](Transaction& transaction) {
    for (const Row& row : transaction.run("runs.overdue")) {
      LockedRun run(transaction, row.integer("id"));
      run.cancel(fmt::format("the run took longer than thorough_timeout = {:g} s", row.real("run_timeout")));
      run.publish();
    }
  });
}

}  // namespace

Sweeper::Sweeper(Database& database, double lease_seconds, double no_agent_timeout)
    : pulse_(
          start_chore("write to the database", kInterval,
                      [&database, lease_seconds](const std::stop_token& /*stop*/) { beat(database, lease_seconds); })),
      sweeps_(start_chore("sweep", kInterval, [&database, no_agent_timeout](const std::stop_token& /*stop*/) {
        sweep(database, no_agent_timeout);
      })) {}

void cancel_abandoned_runs(Transaction& transaction, const std::string& pool) {
  for (const Row& row : transaction.run("runs.unfinished_in_pool", {pool})) {
    LockedRun run(transaction, row.integer("id"));
    run.cancel("the command that ran it was killed");
    run.publish();
  }
}

}  // namespace fleet
