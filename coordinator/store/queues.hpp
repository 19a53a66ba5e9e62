#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/schedule/waiting.hpp"
#include "coordinator/store/locked_run.hpp"

namespace fleet {

/// The oldest run's first. A pool or a run narrows them.
std::vector<WaitingQueue> load_waiting_queues(Transaction& transaction, const std::optional<std::string>& pool,
                                              std::optional<std::int64_t> run = std::nullopt);

/// Whether review_queues() would change anything for this queue.
bool needs_review(const WaitingQueue& queue, const Fleet& fleet, double no_agent_timeout);
/// Starts or stops the grace period of each of a run's queues, and gives up on those whose period is over.
void review_queues(Transaction& transaction, LockedRun& run, double no_agent_timeout);

}  // namespace fleet
