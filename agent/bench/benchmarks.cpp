#include "agent/bench/benchmarks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/bench/rounds.hpp"
#include "agent/bench/yardsticks.hpp"
#include "agent/cell/blame.hpp"
#include "agent/host/toolchain.hpp"
#include "shared/perf/results.hpp"

namespace fleet {
namespace {

/// Benchmarks share their processes until their tensors take this much of the agent's memory.
constexpr std::size_t kGroupBytes = std::size_t{2} << 30U;

bool declares(const OpSpec& op, DType dtype, const std::string& name) {
  return std::ranges::count(op.dtypes, dtype) > 0 && !benchmarks_of(op, dtype, {.names = {name}}).empty();
}

void note_conditions(Measurement& measurement, const ExclusiveUse& device) {
  Strings& notes = measurement.result.notes;
  Strings throttles;
  for (const Recording* recording : {&measurement.head, &measurement.base}) {
    for (const CardState& card : recording->card_states) {
      for (const auto& reason : card.throttle_reasons.value_or(Strings{})) append_unique(throttles, reason);
    }
  }
  std::erase(throttles, "application_clocks");  // Its owner has fixed them, which only helps.
  if (!throttles.empty()) notes.push_back("the card was throttled: " + join(throttles));
  if (device.has_seen_idle_process()) notes.emplace_back("another process was on the card, though idle");
  if (measurement.head.timer == Timer::events)
    notes.emplace_back("the op waits for the device, so its time includes launching");
}

class BenchmarkRun {
 public:
  BenchmarkRun(const Job& job, Base* base, Host& host, Outcome& outcome)
      : job_(job),
        base_(base),
        host_(host),
        outcome_(outcome),
        platform_{job.device.product, job.device.uuid.empty() ? host.profile().name : job.device.uuid,
                  job.device.driver,
                  describe_toolchain(host.interpreter(job.op.environment), arch_of(job.device).vendor)} {
    if (job.kernel) platform_.versions = {{"compiler", job.kernel->compiler}};
  }

  /// Takes as many from the front of `waiting` as fit in memory together.
  void run_group(std::span<const Benchmark>& waiting) {
    const Clock::time_point start = Clock::now();
    std::vector<Measurement> group = prepare(waiting);
    std::optional<Job> at_base;
    for (Measurement& each : group) {
      if (base_ != nullptr) find_at_base(each);
      if (each.is_compared() && !at_base) at_base.emplace(base_->job());
    }
    outcome_.result.seconds += since(start).count();
    time(group, at_base ? &*at_base : nullptr);
    if (!rival_uses_device(job_)) add_speedups(job_, group);
    for (Measurement& each : group) {
      outcome_.result.benchmarks.push_back(std::move(each.result));
      for (Recording* recording : {&each.head, &each.base}) {
        if (!recording->processes.empty()) outcome_.recordings.push_back(std::move(*recording));
      }
    }
  }

 private:
  std::vector<Measurement> prepare(std::span<const Benchmark>& waiting) {
    std::optional<SlotGate::Hold> present;
    std::optional<SlotGate::Hold> slot;
    if (!job_.device.is_gpu() || job_.op.reference_on_gpu) {
      present.emplace(job_.share.presence, false, job_.stop);
      slot.emplace(job_.share.slots, false, job_.stop);
    }
    Callee reference(job_, Callee::Role::reference, job_.op.reference_framework, true);
    reference.retire();
    std::vector<Measurement> group;
    for (std::size_t bytes = 0; !waiting.empty() && bytes < kGroupBytes; waiting = waiting.subspan(1)) {
      try {
        group.push_back(begin_measurement({job_, waiting.front(), reference}));
      } catch (const RunnerFault& fault) {
        throw BenchmarkFault(waiting.front(), outcome_of_fault(job_, fault, "the reference", false));
      }
      bytes += group.back().timed.bytes();
    }
    return group;
  }

  Measurement begin_measurement(TimedCase timed) const {
    const double declared = job_.op.benchmark.min_effect;
    const Recording head{.name = timed.benchmark().name,
                         .definition = digest_of_arguments(job_.op),
                         .min_effect = declared,
                         .platform = platform_};
    Measurement measurement{std::move(timed), {.name = head.name}, head, head};
    measurement.result.min_effect = job_.shard.settings.benchmarks.min_effect.value_or(declared);
    measurement.base.side = Side::base;
    return measurement;
  }

  void find_at_base(Measurement& measurement) {
    measurement.result.base_state = BaseState::compared;
    if (base_->op() != nullptr && !declares(*base_->op(), job_.dtype, measurement.result.name)) {
      measurement.give_up_on_base(BaseState::absent, "the base has no such benchmark");
    } else if (const auto& obstacle = base_->prepare()) {
      measurement.give_up_on_base(obstacle->state, obstacle->reason);
    } else if (const double least = base_->op()->benchmark.min_effect;
               least < measurement.result.min_effect && !job_.shard.settings.benchmarks.min_effect) {
      measurement.result.min_effect = least;  // A change cannot loosen its own check.
      measurement.result.notes.push_back(
          fmt::format("the base's min_effect of {:g} holds, since it is the smaller", least));
    }
  }

  void time(std::span<Measurement> group, const Job* at_base) {
    ExclusiveUse device(job_, host_);
    time_in_rounds(job_, at_base, group, device);
    for (Measurement& each : group) {
      if (each.head.processes.empty()) continue;
      each.result.head = summarise(each.head.processes);
      each.result.timer = each.head.timer;
      note_conditions(each, device);
    }
    if (rival_uses_device(job_)) add_speedups(job_, group);
    add_rooflines(job_, host_, group);
    outcome_.result.seconds += device.held_for().count();
    outcome_.result.timing_seconds += device.held_for().count();
  }

  const Job& job_;
  Base* base_;
  Host& host_;
  Outcome& outcome_;
  Platform platform_;
};

void settle(CellResult& result) {
  for (const BenchmarkResult& benchmark : result.benchmarks) {
    if (benchmark.verdict != SpeedVerdict::slower || !benchmark.change || !benchmark.interval) continue;
    result.add_regression(fmt::format("benchmark {} is slower than at the base: {} ({})", benchmark.name,
                                      format_change(*benchmark.change), format_interval(*benchmark.interval)));
  }
  const auto untimed = std::ranges::find_if(result.benchmarks, [](const BenchmarkResult& each) { return !each.head; });
  if (untimed == result.benchmarks.end() || !is_pass(result.status)) return;
  result.status = CellStatus::error;
  result.reason = fmt::format("benchmark {} could not be timed: {}", untimed->name, untimed->reason);
}

void record_fault(const BenchmarkFault& fault, Outcome& outcome) {
  CellResult& result = outcome.result;
  const Outcome& faulted = fault.outcome();
  const bool op_is_wrong = is_failure(faulted.result.status);
  if (!op_is_wrong) settle(result);
  if (!op_is_wrong && result.regressed) {
    result.notes.emplace_back(fault.what());  // A regression stands, whatever broke after it.
    return;
  }
  result.status = faulted.result.status;
  result.reason = fault.what();
  result.failure = faulted.result.failure;
  result.regressed = false;
  result.benchmarks.clear();
  outcome.recordings.clear();
  outcome.machine_fault = faulted.machine_fault;
}

}  // namespace

void run_benchmarks(const Job& job, Base* base, Host& host, Outcome& outcome) {
  const std::vector<Benchmark> benchmarks = benchmarks_of(job.op, job.dtype, job.shard.settings.benchmarks);
  if (benchmarks.empty()) return;
  job.log.remark("timing " + count_of(benchmarks.size(), "benchmark"));
  try {
    BenchmarkRun run(job, base, host, outcome);
    for (std::span waiting(benchmarks); !waiting.empty();) run.run_group(waiting);
    settle(outcome.result);
  } catch (const BenchmarkFault& fault) {
    job.log.remark(fault.what());
    record_fault(fault, outcome);
  }
}

}  // namespace fleet
