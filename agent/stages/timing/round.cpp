#include "agent/stages/timing/round.hpp"

#include <algorithm>

#include "agent/stages/timing/turns.hpp"

namespace fleet {
namespace {

/// Processes that take turns with each other.
struct Match {
  explicit Match(Round& of) : round(of) {}
  Match(Match&&) = default;

  Round& round;
  std::list<TimedProcess> processes;
};

/// Two tuners at once would spoil each other's choice. Returns whether any is one.
bool rehearse(std::span<Match> matches, bool tunes) {
  bool has_tuned = tunes;
  for (Match& match : matches) {
    for (TimedProcess& process : match.processes) {
      process.begin_rehearsal();
      if (tunes) process.await_rehearsal();
    }
  }
  for (Match& match : tunes ? std::span<Match>() : matches) {
    for (TimedProcess& process : match.processes) has_tuned = process.await_rehearsal() || has_tuned;
  }
  return has_tuned;
}

void time_in_turns(const Cell& cell, Round& round, const std::vector<TimedProcess*>& processes,
                   Measurement& measurement, bool probes_streams) {
  const message::Method before = measurement.method;
  for (TimedProcess* process : processes) process->begin(measurement);
  for_each_turn(cell.at.device, processes.size(), [&](const message::TakeTurn& turn) {
    for (TimedProcess* process : processes) process->take_turn(measurement, turn);
  });
  for (TimedProcess* process : processes) {
    if (std::optional<ProcessTimes> times = process->end(measurement, probes_streams))
      (process->is_base() ? round.of_base : round.of_head).emplace(&measurement, std::move(*times));
  }
  if (measurement.method != before) measurement.forget_times();
}

/// On a CPU, each process is timed right after it has warmed up.
void time_match(const Cell& cell, Match& match, Measurement& measurement, bool probes_streams) {
  std::vector<TimedProcess*> together;
  for (TimedProcess& process : match.processes) {
    together.push_back(&process);
    if (!measurement.done && (!cell.at.device.is_gpu() || &process == &match.processes.back()))
      time_in_turns(cell, match.round, std::exchange(together, {}), measurement, probes_streams);
  }
}

/// All start together and end together, since none may do so while another is timed.
void play(const Cell& cell, std::vector<Match>& matches, const std::vector<Measurement*>& open) {
  const bool tunes = std::ranges::count(open, Steadiness::self_tuning, &Measurement::steadiness) > 0;
  rehearse(std::span(matches).subspan(1), rehearse(std::span(matches).first(1), tunes));
  for (Match& match : matches) {
    for (Measurement* each : open)
      time_match(cell, match, *each, &match == matches.data() && each->head.processes.empty());
  }
  for (Match& match : matches) {
    for (TimedProcess& process : match.processes) process.dismiss();
  }
  matches.clear();
}

}  // namespace

bool Round::is_whole(const Measurement& measurement) const {
  const auto has = [&](const auto& side) {
    return side.contains(&measurement) && side.at(&measurement).asked == measurement.method;
  };
  return has(of_head) && (!measurement.is_compared() || has(of_base));
}

std::vector<Round> run_rounds(const Cell& cell, const Code* base, const std::vector<Measurement*>& open,
                              std::size_t first, std::size_t count, Room room) {
  std::vector<Measurement*> compared = open;
  std::erase_if(compared, [](const Measurement* each) { return !each->is_compared(); });
  const bool has_company = room != Room::one_process && (count > 1 || !compared.empty());
  std::vector<Round> rounds(count);
  std::vector<Match> matches;
  matches.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    std::vector<const Code*> sides{nullptr};
    if (!compared.empty()) sides.insert((first + i) % 2 == 0 ? sides.begin() : sides.end(), base);
    for (const Code* side : sides) {
      if (matches.empty() || &matches.back().round != &rounds[i]) matches.emplace_back(rounds[i]);
      matches.back().processes.emplace_back(cell, side, side != nullptr ? compared : open, has_company);
      if (room == Room::one_process) play(cell, matches, open);
    }
  }
  if (!matches.empty()) play(cell, matches, open);
  return rounds;
}

}  // namespace fleet
