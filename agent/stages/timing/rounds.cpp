#include "agent/stages/timing/rounds.hpp"

#include <algorithm>

#include "agent/stages/timing/round.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostRoundsAtOnce = 3;
constexpr std::int64_t kLeastMemoryForSeveralRounds = 15'000'000'000;
constexpr std::size_t kMostBytesForSeveralRounds = std::size_t{1} << 30U;

/// Opening a GPU is most of a round's cost, and processes do that faster together. A task's sizes are not known.
Room guess_room(const Cell& cell, std::span<const Measurement> measurements) {
  const Device& device = cell.at.device;
  const auto is_small = [](const Measurement& each) { return each.timed.bytes() < kMostBytesForSeveralRounds; };
  const bool is_roomy = device.is_gpu() && device.memory_bytes >= kLeastMemoryForSeveralRounds &&
                        !cell.op.space.is_task && std::ranges::all_of(measurements, is_small);
  return is_roomy ? Room::several_rounds : Room::one_round;
}

/// None that a decision could make needless.
std::size_t count_rounds(const std::vector<Measurement*>& open, Room room) {
  std::size_t count = room == Room::several_rounds ? kMostRoundsAtOnce : 1;
  for (const Measurement* each : open) count = std::min(count, rounds_to_next_look(each->head.processes.size()));
  return count;
}

void add_process(Measurement& measurement, Recording& recording, KernelsOfProcesses& kernels, ProcessTimes times) {
  recording.timer = times.timer;
  recording.platform.versions.merge(times.end.versions);
  recording.processes.push_back(std::move(times.samples));
  recording.card_states.push_back(std::move(times.card));
  kernels.push_back(std::move(times.end.kernels));
  if (times.end.is_tuned) measurement.steadiness = Steadiness::self_tuning;
}

/// Only NVIDIA's cards are known to keep two processes that take turns so close.
Steadiness find_steadiness(const Cell& cell, const Measurement& measurement, Room room) {
  if (measurement.steadiness == Steadiness::self_tuning) return Steadiness::self_tuning;
  const bool is_paired = room != Room::one_process && arch_of(cell.at.device).vendor == Vendor::nvidia &&
                         measurement.method.timer <= Timer::held_events;
  return is_paired ? Steadiness::paired : Steadiness::unknown;
}

void add_round(const Cell& cell, Round& round, Measurement& each, Room room, const ExclusiveUse& device) {
  if (each.done || !round.is_whole(each)) return;
  add_process(each, each.head, each.kernels_of_head, std::move(round.of_head.at(&each)));
  if (each.is_compared()) add_process(each, each.base, each.kernels_of_base, std::move(round.of_base.at(&each)));
  each.steadiness = find_steadiness(cell, each, room);
  each.decide(cell.settings.benchmark_count, cell.settings.test_timeout, device);
}

}  // namespace

void time_in_rounds(const Cell& cell, const Code* base, std::span<Measurement> measurements, ExclusiveUse& device) {
  Room room = guess_room(cell, measurements);
  for (auto number = static_cast<std::size_t>(cell.at.run);;) {
    std::vector<Measurement*> open;
    for (Measurement& each : measurements) {
      if (!each.done) open.push_back(&each);
    }
    if (open.empty()) return;

    std::vector<Round> rounds;
    try {
      rounds = run_rounds(cell, base, open, number, count_rounds(open, room), room);
    } catch (const Crowded&) {
      room = room == Room::several_rounds ? Room::one_round : Room::one_process;
      cell.at.log.remark(room == Room::one_round
                             ? "memory ran out; from here on, one round is on the device at a time"
                             : "memory ran out; from here on, base and head are on the device one at a time");
    }
    number += rounds.size();
    if (!device.await_quiet()) continue;
    for (Round& round : rounds) {
      for (Measurement* each : open) add_round(cell, round, *each, room, device);
    }
  }
}

}  // namespace fleet
