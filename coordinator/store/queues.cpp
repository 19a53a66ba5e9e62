#include "coordinator/store/queues.hpp"

#include "coordinator/db/json_columns.hpp"

namespace fleet {
namespace {

Claimant claimant_of(const Row& row) {
  return {row.named<Priority>("priority"), row.text("project"), row.text("owner")};
}

bool is_served(const WaitingQueue& queue, const Roster& roster) {
  return !roster.candidates(queue.pool, queue.demand)->empty() ||
         find_expected(queue.demand, roster.pool(queue.pool)) != nullptr;
}

bool has_waited_enough(Transaction& transaction, WaitingQueue queue, double no_agent_timeout) {
  queue.only_optional_left = transaction.run("queues.has_required_left", {queue.run}).empty();
  return grace_left(queue, no_agent_timeout) <= 0;
}

}  // namespace

std::vector<WaitingQueue> load_waiting_queues(Transaction& transaction, std::optional<std::int64_t> run) {
  std::vector<WaitingQueue> queues;
  for (const Row& row : run ? transaction.run("queues.waiting_in_run", {*run}) : transaction.run("queues.waiting")) {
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
                      .claimant = claimant_of(row),
                      .pace = row.real("pace"),
                      .snapshot = row.text("snapshot")});
  }
  return queues;
}

std::vector<UsedShare> load_usage(Transaction& transaction, const std::string& pool) {
  std::vector<UsedShare> usage;
  for (const Row& row : transaction.run("queues.usage", {pool}))
    usage.push_back({claimant_of(row), row.text("target"), row.real("seconds")});
  return usage;
}

bool needs_review(Transaction& transaction, WaitingQueue queue, const Roster& roster, double no_agent_timeout) {
  if (is_served(queue, roster)) return queue.unserved_for.has_value();
  return !queue.unserved_for || has_waited_enough(transaction, std::move(queue), no_agent_timeout);
}

void review_queues(Transaction& transaction, LockedRun& run, double no_agent_timeout) {
  const auto roster = load_roster(transaction);
  for (const WaitingQueue& queue : load_waiting_queues(transaction, run.id())) {
    const bool served = is_served(queue, *roster);
    if (served == queue.unserved_for.has_value())
      transaction.run("queues.mark_served", {run.id(), queue.number, served});
    if (!served && has_waited_enough(transaction, queue, no_agent_timeout))
      run.give_up_on_queue(queue.number, queue.demand, explain_unserved(queue.demand, roster->pool(run.pool())));
  }
}

}  // namespace fleet
