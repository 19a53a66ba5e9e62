#include "agent/stages/timing/rounds.hpp"

#include <algorithm>
#include <list>

#include "agent/stages/timing/timed_process.hpp"
#include "agent/stages/timing/turns.hpp"

namespace fleet {
namespace {

/// The base's code, or null for the head.
using Entrant = std::pair<const Code*, std::vector<Measurement*>>;

struct Round {
  std::map<const Measurement*, ProcessTimes> of_head;
  std::map<const Measurement*, ProcessTimes> of_base;

  /// Their processes are gone when it returns.
  void time_together(const Cell& cell, std::span<const Entrant> entrants, const std::vector<Measurement*>& open) {
    std::list<TimedProcess> processes;
    for (const auto& [code, wanted] : entrants) processes.emplace_back(cell, code, wanted, entrants.size() > 1);
    // They start together and end together, since neither may do so while the other is timed. But two tuners at once
    // would spoil each other's choice.
    const bool tunes = std::ranges::count(open, Steadiness::self_tuning, &Measurement::steadiness) > 0;
    for (TimedProcess& process : processes) {
      process.begin_rehearsal();
      if (tunes) process.await_rehearsal();
    }
    for (TimedProcess& process : processes) {
      if (!tunes) process.await_rehearsal();
    }
    for (Measurement* each : open) {
      if (!each->done) time(cell, processes, *each);
    }
    for (TimedProcess& process : processes) process.dismiss();
  }

  void time(const Cell& cell, std::list<TimedProcess>& processes, Measurement& measurement) {
    const message::Method before = measurement.method;
    for (TimedProcess& process : processes) process.begin(measurement);
    for_each_turn(cell.at.device, processes.size(), [&](const message::TakeTurn& turn) {
      for (TimedProcess& process : processes) process.take_turn(measurement, turn);
    });
    for (TimedProcess& process : processes) {
      if (std::optional<ProcessTimes> times = process.end(measurement))
        (process.is_base() ? of_base : of_head).insert_or_assign(&measurement, std::move(*times));
    }
    if (measurement.method != before) measurement.forget_times();
  }

  /// Whether each side that is wanted has times, all by the method that holds now.
  bool is_whole(const Measurement& measurement) const {
    const auto has = [&](const auto& side) {
      return side.contains(&measurement) && side.at(&measurement).asked == measurement.method;
    };
    return has(of_head) && (!measurement.is_compared() || has(of_base));
  }
};

/// Sets `apart`, for this round and the rest, if the two sides do not fit on the device at once.
Round run_round(const Cell& cell, const Code* base, const std::vector<Measurement*>& open, bool base_first,
                bool& apart) {
  std::vector<Measurement*> compared = open;
  std::erase_if(compared, [](const Measurement* each) { return !each->is_compared(); });
  std::vector<Entrant> entrants{{nullptr, open}};
  if (!compared.empty()) entrants.emplace(base_first ? entrants.begin() : entrants.end(), base, compared);
  Round round;
  try {
    if (!apart) round.time_together(cell, entrants, open);
  } catch (const Crowded&) {
    cell.at.log.remark("memory ran out; from here on, base and head are on the device one at a time");
    apart = true;
  }
  for (std::size_t i = 0; apart && i < entrants.size(); ++i) round.time_together(cell, {&entrants[i], 1}, open);
  return round;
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
Steadiness find_steadiness(const Cell& cell, const Measurement& measurement, bool apart) {
  if (measurement.steadiness == Steadiness::self_tuning) return Steadiness::self_tuning;
  const bool is_paired =
      !apart && arch_of(cell.at.device).vendor == Vendor::nvidia && measurement.method.timer <= Timer::held_events;
  return is_paired ? Steadiness::paired : Steadiness::unknown;
}

}  // namespace

void time_in_rounds(const Cell& cell, const Code* base, std::span<Measurement> measurements, ExclusiveUse& device) {
  const RunSettings& settings = cell.settings;
  bool apart = false;
  for (std::int64_t number = cell.at.run;; ++number) {
    std::vector<Measurement*> open;
    for (Measurement& each : measurements) {
      if (!each.done) open.push_back(&each);
    }
    if (open.empty()) return;

    Round round = run_round(cell, base, open, number % 2 == 0, apart);
    if (!device.await_quiet()) continue;
    for (Measurement* each : open) {
      if (each->done || !round.is_whole(*each)) continue;
      add_process(*each, each->head, each->kernels_of_head, std::move(round.of_head.at(each)));
      if (each->is_compared()) add_process(*each, each->base, each->kernels_of_base, std::move(round.of_base.at(each)));
      each->steadiness = find_steadiness(cell, *each, apart);
      each->decide(settings.benchmark_count, settings.test_timeout, device);
    }
  }
}

}  // namespace fleet
