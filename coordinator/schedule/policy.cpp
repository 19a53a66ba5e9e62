#include "coordinator/schedule/policy.hpp"

#include <algorithm>

namespace fleet {

namespace {

double seconds_for_shard(double waiting_seconds, int lanes) {
  // A short shard loses little with its agent, and lets a device that joins late take its part.
  constexpr double kLongestShard = 10;
  // Dealing a shorter one takes about as long as running it.
  constexpr double kShortestShard = 0.1;
  // A run's shards are dealt one after another, so with shorter ones than this, most lanes would only wait in line.
  constexpr double kSecondsForLane = 0.001;
  const double share = waiting_seconds / (2 * std::max(lanes, 1));
  return std::min(std::max({share, kShortestShard, kSecondsForLane * lanes}), kLongestShard);
}

}  // namespace

std::size_t count_cells_to_consider(double waiting_seconds, int waiting_cells, int lanes) {
  // Some may have been spoilt by this very device.
  constexpr double kFewest = 64;
  const double fitting = seconds_for_shard(waiting_seconds, lanes) * waiting_cells / std::max(waiting_seconds, 1e-9);
  return static_cast<std::size_t>(std::clamp(fitting, kFewest, static_cast<double>(kMostCellsInShard)));
}

std::size_t shard_size(std::span<const double> estimates, double waiting_seconds, int lanes) {
  const double target = seconds_for_shard(waiting_seconds, lanes);
  std::size_t size = 0;
  for (double total = 0; size < std::min(estimates.size(), kMostCellsInShard); ++size) {
    total += estimates[size];
    if (size > 0 && total > target) break;
  }
  return size;
}

int count_lanes(const std::vector<Candidate>& candidates, std::optional<int> parallel_jobs) {
  int lanes = 0;
  for (const Candidate& candidate : candidates) lanes += candidate.lanes;
  return std::min(lanes, parallel_jobs.value_or(lanes));
}

bool has_room(const Device& device, int shards, const Site& here, const std::vector<Candidate>& candidates) {
  const auto is_idle_elsewhere = [&](const Candidate& other) { return other.has_free_slot && other.site != here; };
  return shards < device.slots ||
         (shards < device.slots + device.lookahead && std::ranges::none_of(candidates, is_idle_elsewhere));
}

}  // namespace fleet
