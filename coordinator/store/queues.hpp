#pragma once

#include <optional>
#include <vector>

#include "coordinator/schedule/waiting.hpp"
#include "coordinator/store/locked_run.hpp"
#include "coordinator/store/roster.hpp"

namespace fleet {

/// The oldest run's first. Without a run, those of all.
std::vector<WaitingQueue> load_waiting_queues(Transaction& transaction, std::optional<std::int64_t> run = std::nullopt);
std::vector<UsedShare> load_usage(Transaction& transaction, const std::string& pool);

/// Whether review_queues() would change anything for this queue.
bool needs_review(Transaction& transaction, WaitingQueue queue, const Roster& roster, double no_agent_timeout);
/// Starts or stops the grace period of each of a run's queues, and gives up on those whose period is over.
void review_queues(Transaction& transaction, LockedRun& run, double no_agent_timeout);

}  // namespace fleet
