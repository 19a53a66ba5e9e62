#include "agent/stages/timing/pairing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/system/toolchain.hpp"
#include "shared/perf/results.hpp"

namespace fleet {
namespace {

/// To be raised with any change that moves the times of a device's own clock, or a history would blame a commit.
constexpr int kDeviceTimerVersion = 3;

}  // namespace

Pairing Pairing::begin(const Recording& blank, const BenchmarkChoice& choice) {
  Pairing pairing{{.name = blank.name, .min_effect = choice.min_effect.value_or(blank.min_effect)}, blank, blank};
  pairing.base.side = Side::base;
  return pairing;
}

void Pairing::give_up_on_base(BaseState state, std::string reason) {
  // What was timed before the base broke still counts against the head.
  if (state == BaseState::broken && !base.processes.empty()) {
    const Decision decision = decide_once(base.processes, head.processes, {result.min_effect});
    if (decision.verdict == SpeedVerdict::slower || decision.processes_needed) {
      record_decision(result, base.processes, head.processes, decision);
      result.notes.push_back("sampling stopped since, " + reason);
      done = true;
      return;
    }
  }
  result.base_state = state;
  result.verdict = SpeedVerdict::inconclusive;
  result.reason = std::move(reason);
  base.processes.clear();
  kernels_of_base.clear();
}

void Pairing::forget_times() {
  for (Recording* recording : {&head, &base}) {
    recording->processes.clear();
    recording->card_states.clear();
  }
  kernels_of_head.clear();
  kernels_of_base.clear();
}

void Pairing::heed_base_min_effect(double least, const BenchmarkChoice& choice) {
  if (least >= result.min_effect || choice.min_effect) return;
  result.min_effect = least;
  result.notes.push_back(fmt::format("the base's min_effect of {:g} holds, since it is the smaller", least));
}

void Pairing::decide(std::size_t benchmark_count, double test_timeout, const ExclusiveUse& device) {
  if (done) return;
  if (is_compared() && base.timer > head.timer)
    give_up_on_base(BaseState::changed,
                    "the base waits for the device, so its time includes launching, as the head's does not");
  if (head.processes.size() < kFewestProcesses) return;
  if (is_compared()) {
    const Stakes stakes{result.min_effect, benchmark_count};
    std::vector<RoundTimes> rounds;
    for (std::size_t i = 0; i < head.processes.size(); ++i)
      rounds.push_back(sum_up_round(base.processes[i], head.processes[i], steadiness));
    const auto decision = decide_sequentially(rounds, steadiness, stakes);
    if (!decision && device.held_for() <= Seconds(test_timeout)) return;
    record_decision(result, base.processes, head.processes,
                    decision ? *decision : decide_once(base.processes, head.processes, stakes));
    if (!decision) result.notes.push_back(fmt::format("sampling stopped at test_timeout = {:g} s", test_timeout));
  }
  done = true;
}

void Pairing::sum_up(const ExclusiveUse& device) {
  if (head.processes.empty()) return;
  result.head = summarise(head.processes);
  result.timer = head.timer;
  result.kernels = pair_kernels(kernels_of_base, kernels_of_head);
  if (head.timer != Timer::host) head.timer_version = base.timer_version = kDeviceTimerVersion;
  Strings& notes = result.notes;
  Strings throttles;
  for (const Recording* recording : {&head, &base}) {
    for (const CardState& card : recording->card_states) {
      for (const auto& reason : card.throttle_reasons.value_or(Strings{})) append_unique(throttles, reason);
    }
  }
  std::erase(throttles, "application_clocks");  // Its owner has fixed them, which only helps.
  if (!throttles.empty()) notes.push_back("the card was throttled: " + join(throttles));
  if (device.company() == Occupancy::idle) notes.emplace_back("another process was on the card, though idle");
  if (device.company() == Occupancy::unknown)
    notes.emplace_back("another process was on the card, which does not tell whether that was at work");
  if (head.timer == Timer::events)
    notes.push_back(fmt::format("the op{} waits for the device, so its time includes launching",
                                is_compared() ? " or its base" : ""));
}

void Pairing::move_into(Outcome& outcome) {
  outcome.result.benchmarks.push_back(std::move(result));
  for (Recording* recording : {&head, &base}) {
    if (!recording->processes.empty()) outcome.recordings.push_back(std::move(*recording));
  }
}

Platform describe_platform(const Cell& cell, Host& host) {
  const Environment& environment = *cell.workspace->environment;
  // Compilers are asked outside the sandbox, where none of a declared environment may run.
  const Interpreter python = environment.is_declared() ? host.usual_interpreter() : environment.python;
  const Variables toolchain = environment.image.empty() ? describe_toolchain(python, arch_of(cell.at.device).vendor)
                                                        : Variables{{"image", environment.digest.substr(0, 12)}};
  return {cell.at.device.product, cell.at.device.uuid.empty() ? host.profile().name : cell.at.device.uuid,
          cell.at.device.driver, toolchain};
}

void settle_benchmarks(CellResult& result) {
  for (const BenchmarkResult& benchmark : result.benchmarks) {
    if (benchmark.verdict != SpeedVerdict::slower || !benchmark.change || !benchmark.interval) continue;
    result.add_regression(fmt::format("benchmark {} is slower than at the base: {} ({})", benchmark.name,
                                      format_change(*benchmark.change), format_interval(*benchmark.interval)));
  }
  if (!is_pass(result.status) && !result.regressed) return;
  const auto fall_short = [&](CellStatus status, const std::string& reason) {
    result.reason = result.regressed ? result.reason + '\n' + reason : reason;
    if (!result.regressed) result.status = status;
  };
  const auto untimed = std::ranges::find_if(result.benchmarks, [](const BenchmarkResult& each) { return !each.head; });
  const auto suspect = std::ranges::find_if(result.benchmarks, &BenchmarkResult::looks_slower);
  if (untimed != result.benchmarks.end()) {
    fall_short(CellStatus::error, fmt::format("benchmark {} could not be timed: {}", untimed->name, untimed->reason));
  } else if (suspect != result.benchmarks.end()) {
    fall_short(CellStatus::not_tested,
               fmt::format("benchmark {} looks slower than at the base ({}), but that is not proved; run it again",
                           suspect->name, format_change(suspect->change.value_or(0))));
  }
}

}  // namespace fleet
