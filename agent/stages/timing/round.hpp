#pragma once

#include <list>

#include "agent/stages/timing/timed_process.hpp"

namespace fleet {

/// What one process of each side has timed.
struct Round {
  std::map<const Measurement*, ProcessTimes> of_head;
  std::map<const Measurement*, ProcessTimes> of_base;

  /// Whether each side that is wanted has times, all by the method that holds now.
  bool is_whole(const Measurement& measurement) const;
};

/// How many of a cell's processes fit on the device at once.
enum class Room : std::uint8_t { several_rounds, one_round, one_process };

/// Runs the rounds that are numbered from `first`. Their processes are gone when it returns. Throws Crowded, or as
/// time_in_rounds() does.
std::vector<Round> run_rounds(const Cell& cell, const Code* base, const std::vector<Measurement*>& open,
                              std::size_t first, std::size_t count, Room room);

}  // namespace fleet
