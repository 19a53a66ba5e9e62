#pragma once

#include <optional>
#include <span>
#include <vector>

#include "coordinator/schedule/fleet.hpp"

namespace fleet {

/// Seconds expected of a cell whose op has never run.
constexpr double kUnknownDuration = 5;
/// An agent hands back the cells that it has not begun after so many seconds, so a wrong estimate holds up little.
constexpr double kLongestHold = 30;
constexpr std::size_t kMostCellsInShard = 512;

/// How many of the waiting cells are worth looking at for one shard.
std::size_t count_cells_to_consider(double waiting_seconds, int waiting_cells, int lanes);

/// How many of the cells with these estimates make one shard. A shard takes half of one lane's share of the work that
/// waits, so shards shrink as the queue drains and devices finish together. It is never empty if there is a cell.
std::size_t shard_size(std::span<const double> estimates, double waiting_seconds, int lanes);

/// How many shards of a run can be open at once.
int count_lanes(const std::vector<Candidate>& candidates, std::optional<int> parallel_jobs);

/// Whether a device that holds `shards` may take another. It looks ahead only where no candidate stands idle.
bool has_room(const Device& device, int shards, const Site& here, const std::vector<Candidate>& candidates);

}  // namespace fleet
