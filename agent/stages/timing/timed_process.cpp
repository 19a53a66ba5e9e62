#include "agent/stages/timing/timed_process.hpp"

#include <algorithm>

#include "agent/devices/nvml.hpp"
#include "agent/trial/blame.hpp"
#include "agent/trial/triton_checks.hpp"

namespace fleet {
namespace {

constexpr const char* kEscape =
    "the op works on a stream that the timer does not see; that stream must wait for the current one, and the current "
    "one for it";

}  // namespace

TimedProcess::TimedProcess(const Cell& cell, const Code* base, std::vector<Measurement*> wanted, bool has_company)
    : cell_(cell),
      casting_(base != nullptr ? Casting::of_stand_in(*base) : Casting{}),
      wanted_(std::move(wanted)),
      has_company_(has_company),
      op_(cell, casting_, Role::op, frameworks_to_run(cell.op).front(), true) {
  op_.retire();
}

void TimedProcess::begin_rehearsal() {
  try {
    op_.begin_rehearsal(wanted_.front()->timed.inputs());
  } catch (const RunnerFault& fault) {
    for (Measurement* each : std::exchange(wanted_, {})) reject(*each, outcome_of(fault));  // It did not load.
  }
}

bool TimedProcess::await_rehearsal() {
  try {
    return !wanted_.empty() && op_.await_rehearsal();
  } catch (const RunnerFault& fault) {
    reject(*std::exchange(wanted_, {}).front(), outcome_of(fault));
    return false;
  }
}

void TimedProcess::begin(Measurement& measurement) {
  attend(measurement, [&] {
    times_ = {};
    op_.set_budget(cell_.timeout());
    measurement.method = measurement.method.shared_with(op_.begin_timing(measurement.timed.inputs()));
  });
}

void TimedProcess::take_turn(Measurement& measurement, message::TakeTurn turn) {
  attend(measurement, [&] {
    turn.method = measurement.method;
    const message::Sampled sampled = op_.take_turn(turn);
    if (times_.samples.empty()) times_.asked = turn.method;
    times_.timer = sampled.method.timer;
    times_.samples.insert(times_.samples.end(), sampled.samples.begin(), sampled.samples.end());
    measurement.method = measurement.method.shared_with(sampled.method);
  });
}

std::optional<ProcessTimes> TimedProcess::end(Measurement& measurement, bool probes_streams) {
  std::optional<ProcessTimes> times;
  attend(measurement, [&] {
    times_.card = read_card_state(cell_.at.device);
    times_.end = op_.end_timing();
    const Code& code = is_base() ? *casting_.stand_in : cell_;
    for (KernelTime& kernel : times_.end.kernels) {
      if (code.kernel) kernel.resources = code.kernel->resources();
    }
    if (accepts(measurement, probes_streams)) times = std::move(times_);
  });
  return times;
}

void TimedProcess::attend(Measurement& measurement, const std::function<void()>& work) {
  if (std::ranges::count(wanted_, &measurement) == 0 || (is_base() && !measurement.is_compared())) return;
  try {
    work();
  } catch (const RunnerFault& fault) {
    wanted_.clear();
    reject(measurement, outcome_of(fault));
  }
}

bool TimedProcess::accepts(Measurement& measurement, bool probes_streams) {
  TimedCase& timed = measurement.timed;
  if (const auto fault = timed.find_fault(times_.end.bounds)) {
    reject(measurement, {{.status = fault->status,
                          .reason = "in a timed call, " + describe(*fault),
                          .failure = Failure{.mismatch = fault->mismatch, .is_lasting = true},
                          .findings = fault->findings}});
    return false;
  }
  if (CellResult checked = check_triton_kernels(cell_, op_, false); !is_base() && !is_pass(checked.status))
    reject(measurement, {std::move(checked)});
  const bool probes = probes_streams && timed.decoys() != nullptr && times_.timer != Timer::host;
  if (!times_.end.escaped && !(probes && timed.find_fault(op_.probe_streams(timed.inputs(), *timed.decoys()))))
    return true;

  if (is_base()) {
    reject(measurement, {{.reason = kEscape}});
  } else {
    measurement.result = {
        .name = measurement.result.name, .reason = kEscape, .min_effect = measurement.result.min_effect};
    measurement.forget_times();
    measurement.done = true;
  }
  return false;
}

Outcome TimedProcess::outcome_of(const RunnerFault& fault) const {
  if (has_company_ && fault.kind() == RunnerFault::Kind::out_of_memory) throw Crowded();
  Outcome outcome = outcome_of_fault(cell_, fault, is_base() ? Culprit::stand_in : Culprit::op);
  if (fault.kind() == RunnerFault::Kind::timeout)
    outcome.result.reason += ", which covers all of one process's calls of a benchmark, six or more";
  if (outcome.result.failure) outcome.result.failure->is_lasting = fault.kind() == RunnerFault::Kind::crash;
  return outcome;
}

void TimedProcess::reject(Measurement& measurement, Outcome outcome) const {
  if (is_base() && !outcome.machine_fault) {
    if (!measurement.done) measurement.give_up_on_base(BaseState::broken, "at the base, " + outcome.result.reason);
    return;
  }
  for (Finding& finding : outcome.result.findings) finding.case_id = measurement.timed.benchmark().which.id();
  if (outcome.result.failure) {
    outcome.result.failure->case_id = measurement.timed.benchmark().which.id();
    outcome.result.failure->inputs = measurement.timed.inputs().describe();
  }
  throw BenchmarkFault(measurement.timed.benchmark(), std::move(outcome));
}

}  // namespace fleet
