#include "agent/stages/timing/benchmarks.hpp"

#include <algorithm>

#include "agent/stages/timing/rounds.hpp"
#include "agent/stages/timing/yardsticks.hpp"
#include "agent/trial/blame.hpp"
#include "agent/trial/presence.hpp"
#include "shared/perf/scaling.hpp"

namespace fleet {
namespace {

/// Benchmarks share their processes until their tensors take this much of the agent's memory.
constexpr std::size_t kGroupBytes = std::size_t{2} << 30U;

bool declares(const OpSpec& op, DType dtype, const std::string& name) {
  return std::ranges::count(op.dtypes, dtype) > 0 && !benchmarks_of(op, dtype, {.names = {name}}).empty();
}

class BenchmarkRun {
 public:
  BenchmarkRun(const Cell& cell, Base* base, Host& host, Outcome& outcome)
      : cell_(cell), base_(base), host_(host), outcome_(outcome), platform_(describe_platform(cell, host)) {
    if (cell.kernel) platform_.versions = {{"compiler", cell.kernel->compiler}};
  }

  /// Takes as many from the front of `waiting` as fit in memory together.
  void run_group(std::span<const Benchmark>& waiting) {
    const Clock::time_point start = Clock::now();
    has_several_ = has_several_ || waiting.size() > 1;
    std::vector<Measurement> group = prepare(waiting);
    const Code* at_base = nullptr;
    for (Measurement& each : group) {
      if (base_ != nullptr) find_at_base(each);
      if (each.is_compared()) at_base = &base_->cell();
    }
    outcome_.result.seconds += since(start).count();
    time(group, at_base);
    if (!rival_uses_device(cell_)) add_speedups(cell_, group);
    for (Measurement& each : group) each.move_into(outcome_);
  }

 private:
  std::vector<Measurement> prepare(std::span<const Benchmark>& waiting) {
    std::optional<Presence> present;
    std::optional<SlotGate::Hold> slot;
    if (!cell_.at.device.is_gpu() || cell_.op.reference.on_gpu) {
      present.emplace(cell_.at);
      slot.emplace(cell_.at.share.slots, false, cell_.at.stop);
    }
    Callee reference(cell_, {}, true);
    reference.retire();
    std::vector<Measurement> group;
    for (std::size_t bytes = 0; !waiting.empty() && bytes < kGroupBytes; waiting = waiting.subspan(1)) {
      try {
        group.push_back(begin_measurement({cell_, waiting.front(), reference}));
      } catch (const RunnerFault& fault) {
        throw BenchmarkFault(waiting.front(), outcome_of_fault(cell_, fault, Culprit::reference));
      }
      bytes += group.back().timed.bytes();
    }
    return group;
  }

  Measurement begin_measurement(TimedCase timed) const {
    const Recording head{.name = timed.benchmark().name,
                         .definition = digest_of_arguments(cell_.op),
                         .min_effect = cell_.op.benchmark.min_effect,
                         .platform = platform_};
    return {Pairing::begin(head, cell_.settings.benchmarks), std::move(timed)};
  }

  void find_at_base(Measurement& measurement) {
    measurement.result.base_state = BaseState::compared;
    if (base_->op() != nullptr && !declares(*base_->op(), cell_.dtype, measurement.result.name)) {
      measurement.give_up_on_base(BaseState::absent, "the base has no such benchmark");
    } else if (const auto& obstacle = base_->prepare()) {
      measurement.give_up_on_base(obstacle->state, obstacle->reason);
    } else {
      measurement.heed_base_min_effect(base_->op()->benchmark.min_effect, cell_.settings.benchmarks);
    }
  }

  void time(std::span<Measurement> group, const Code* at_base) {
    ExclusiveUse device(cell_.at, host_, cell_.timeout());
    time_in_rounds(cell_, at_base, group, device);
    for (Measurement& each : group) each.sum_up(device);
    if (rival_uses_device(cell_)) add_speedups(cell_, group);
    add_rates(cell_, group, has_several_);
    outcome_.result.seconds += device.held_for().count();
    outcome_.result.timing_seconds += device.held_for().count();
  }

  const Cell& cell_;
  Base* base_;
  Host& host_;
  Outcome& outcome_;
  Platform platform_;
  /// A lone size shows no scaling, so the device is spared the copy that it would be held against.
  bool has_several_ = false;
};

void record_fault(const BenchmarkFault& fault, Outcome& outcome) {
  CellResult& result = outcome.result;
  const Outcome& faulted = fault.outcome();
  const bool op_is_wrong = is_failure(faulted.result.status);
  if (!op_is_wrong) settle_benchmarks(result);
  if (!op_is_wrong && result.regressed) {
    // A regression stands, whatever broke after it, but to accept it must not pass what was left untimed.
    result.notes.emplace_back(fault.what());
    result.benchmarks.push_back({.name = "(the others)", .reason = fault.what()});
    return;
  }
  result.status = faulted.result.status;
  result.reason = fault.what();
  result.failure = faulted.result.failure;
  result.findings = faulted.result.findings;
  result.regressed = false;
  result.benchmarks.clear();
  outcome.recordings.clear();
  outcome.machine_fault = faulted.machine_fault;
}

}  // namespace

void run_benchmarks(const Cell& cell, Base* base, Host& host, Outcome& outcome) {
  const std::vector<Benchmark> benchmarks = benchmarks_of(cell.op, cell.dtype, cell.settings.benchmarks);
  if (benchmarks.empty()) return;
  cell.at.log.remark("timing " + count_of(benchmarks.size(), "benchmark"));
  try {
    BenchmarkRun run(cell, base, host, outcome);
    for (std::span waiting(benchmarks); !waiting.empty();) run.run_group(waiting);
    find_bottlenecks(outcome.result.benchmarks);
    settle_benchmarks(outcome.result);
  } catch (const BenchmarkFault& fault) {
    cell.at.log.remark(fault.what());
    record_fault(fault, outcome);
  }
}

}  // namespace fleet
