#include "coordinator/store/sweeper.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <set>

#include "coordinator/store/agents.hpp"
#include "coordinator/store/queues.hpp"
#include "shared/base/time.hpp"

namespace fleet {
namespace {

constexpr Seconds kInterval{0.5};

std::set<std::int64_t> find_runs_to_review(Transaction& transaction, double no_agent_timeout) {
  std::map<std::string, Fleet> fleets;
  std::set<std::int64_t> runs;
  for (const WaitingQueue& queue : load_waiting_queues(transaction, std::nullopt)) {
    if (!fleets.contains(queue.pool)) fleets[queue.pool] = load_fleet(transaction, queue.pool);
    if (needs_review(queue, fleets[queue.pool], no_agent_timeout)) runs.insert(queue.run);
  }
  return runs;
}

void sweep(Database& database, double no_agent_timeout) {
  while (database.transact(expire_one_agent)) {
  }
  for (const std::int64_t id : database.transact(
           [&](Transaction& transaction) { return find_runs_to_review(transaction, no_agent_timeout); })) {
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

void keep_sweeping(Database& database, double no_agent_timeout, const std::stop_token& stop) {
  std::string trouble;
  do {
    try {
      sweep(database, no_agent_timeout);
      if (!std::exchange(trouble, "").empty()) spdlog::info("the database answers again");
    } catch (const std::exception& error) {
      if (std::exchange(trouble, error.what()) != error.what()) spdlog::error("cannot sweep: {}", trim(error.what()));
    }
  } while (sleep_for(kInterval, stop));
}

}  // namespace fleet
