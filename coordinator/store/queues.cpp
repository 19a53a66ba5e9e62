#include "coordinator/store/queues.hpp"

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/agents.hpp"

namespace fleet {

std::vector<WaitingQueue> load_waiting_queues(Transaction& transaction, const std::optional<std::string>& pool,
                                              std::optional<std::int64_t> run) {
  std::vector<WaitingQueue> queues;
  for (const Row& row : transaction.run("queues.waiting", {pool, run})) {
    queues.push_back({.run = row.integer("run"),
                      .number = row.count("number"),
                      .pool = row.text("pool"),
                      .demand = json_column<Demand>(row, "demand"),
                      .cells = row.count("cells"),
                      .seconds = row.real("seconds"),
                      .unserved_for = json_column<std::optional<double>>(row, "unserved_for"),
                      .parallel_jobs = json_column<std::optional<int>>(row, "parallel_jobs"),
                      .open_shards = row.count("open_shards"),
                      .no_agent_timeout = json_column<std::optional<double>>(row, "no_agent_timeout"),
                      .only_optional_left = row.boolean("only_optional_left")});
  }
  return queues;
}

bool needs_review(const WaitingQueue& queue, const Fleet& fleet, double no_agent_timeout) {
  if (!find_candidates(queue.demand, fleet).empty()) return queue.unserved_for.has_value();
  return !queue.unserved_for || grace_left(queue, no_agent_timeout) <= 0;
}

void review_queues(Transaction& transaction, LockedRun& run, double no_agent_timeout) {
  const Fleet fleet = load_fleet(transaction, run.pool());
  for (const WaitingQueue& queue : load_waiting_queues(transaction, run.pool(), run.id())) {
    if (!needs_review(queue, fleet, no_agent_timeout)) continue;
    const bool served = !find_candidates(queue.demand, fleet).empty();
    transaction.run("queues.mark_served", {run.id(), queue.number, served});
    if (!served && grace_left(queue, no_agent_timeout) <= 0)
      run.give_up_on_queue(queue.number, explain_unserved(queue.demand, fleet));
  }
}

}  // namespace fleet
