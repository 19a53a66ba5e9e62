#include "agent/cell/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "agent/cell/blame.hpp"
#include "agent/cell/callee.hpp"
#include "shared/judge/judge.hpp"

namespace fleet {
namespace {

using Kind = RunnerFault::Kind;

constexpr std::size_t kBatchBytes = std::size_t{64} << 20U;
constexpr std::size_t kBatchCases = 64;

struct PreparedCase {
  const Case* which;
  CaseInputs inputs;
  Tensors expected;
  std::optional<Tensors> actual;
};

class Trial {
 public:
  Trial(const Job& job, Framework framework, Conditions conditions)
      : job_(job),
        conditions_(conditions),
        cases_(generate_cases(job.op)),
        op_(job, Callee::Role::op, framework, conditions.fresh),
        reference_(job, Callee::Role::reference, job.op.reference_framework, conditions.fresh) {}

  TrialOutcome run() {
    try {
      run_cases();
    } catch (const RunnerFault& fault) {
      if (blamed_ != &reference_) judge_batch(false);  // What came before the fault still counts.
      record(fault);
    } catch (const InputError& error) {
      settle(CellStatus::error, error.what());
    }
    result_.seconds = (op_.spent() + reference_.spent() + own_time_).count();
    if (op_.has_children()) append_unique(result_.notes, "the op left processes running, and they were stopped");
    return outcome_;
  }

 private:
  void run_cases() {
    const Strings& identity = blame(reference_, "the reference").identity();
    while (next_ < cases_.size() && result_.status != CellStatus::error && !outcome_.confirm) {
      prepare_batch();
      if (std::ranges::any_of(blame(op_, "the op").identity(),
                              [&](const std::string& name) { return contains(identity, name); })) {
        settle(CellStatus::not_tested,
               "the op and its reference are the same code, and a reference is never compared with itself");
        return;
      }
      call_op();
      judge_batch(true);
    }
    if (result_.status != CellStatus::queued) {
      if (op_.on_gpu() && !op_.has_used_gpu()) result_.notes.emplace_back("the op showed no use of the GPU");
    } else if (op_.on_gpu() && !op_.has_used_gpu()) {
      settle(CellStatus::not_tested,
             "the op did not run on the GPU: it must return tensors on the device, or for numpy values, make a CUDA "
             "context");
    } else if (compared_ == 0) {
      settle(CellStatus::not_tested, "no case had an output element to compare");
    } else {
      settle(CellStatus::passed, "");
    }
  }

  /// Says whose fault any fault from here on is.
  Callee& blame(Callee& callee, const char* name) {
    blamed_ = &callee;
    blamed_name_ = name;
    return callee;
  }

  /// Runs `work` in a slot. In a trial that is alone, the caller holds them all.
  template <typename Work>
  void on_device(Work work) {
    if (conditions_.alone) return work();
    const SlotGate::Hold hold(job_.share.slots, false, job_.stop);
    try {
      work();
    } catch (const RunnerFault&) {
      device_was_shared_ = hold.was_shared();
      throw;
    }
  }

  template <typename Work>
  auto timed(Work work) {
    const Clock::time_point start = Clock::now();
    auto result = work();
    own_time_ += since(start);
    return result;
  }

  void prepare_batch() {
    batch_.clear();
    op_.clear_outputs();
    reference_.clear_outputs();
    for (std::size_t bytes = 0;
         next_ < cases_.size() && batch_.size() < kBatchCases && bytes + reference_.output_bytes() < kBatchBytes;) {
      const Case& which = cases_[next_++];
      batch_.push_back({&which, timed([&] { return CaseInputs(job_.op, job_.dtype, which); })});
      PreparedCase& prepared = batch_.back();
      current_ = batch_.size() - 1;
      if (job_.op.make_inputs) blame(reference_, "make_inputs").make_inputs(which, prepared.inputs);
      const auto compute = [&] { prepared.expected = blame(reference_, "the reference").call(prepared.inputs, true); };
      reference_.on_gpu() ? on_device(compute) : compute();
      bytes += prepared.inputs.bytes();
      current_.reset();
    }
  }

  void call_op() {
    on_device([&] {
      for (std::size_t i = 0; i < batch_.size(); ++i) {
        current_ = i;
        batch_[i].actual = op_.call(batch_[i].inputs, i + 1 == batch_.size());
      }
    });
    current_.reset();
  }

  Judgement judge_outputs(const PreparedCase& prepared, const Tensors& actual) {
    return timed(
        [&] { return judge(job_.op.checks, job_.dtype, prepared.inputs.tensors(), actual, prepared.expected); });
  }

  void judge_batch(bool op_is_sound) {
    for (PreparedCase& prepared : batch_) {
      const std::optional<Tensors> actual = std::exchange(prepared.actual, std::nullopt);
      if (!actual) continue;
      const Judgement judgement = judge_outputs(prepared, *actual);
      ++result_.cases;
      compared_ += judgement.compared;
      worst_error_ = std::max(worst_error_, judgement.worst_error);
      result_.worst_error = compared_ > 0 && std::isfinite(worst_error_) ? std::optional(worst_error_) : std::nullopt;
      note_dtypes(prepared, *actual);
      if (judgement.status == CellStatus::passed) continue;

      result_.failed_cases += judgement.status == CellStatus::failed ? 1 : 0;
      job_.log.remark(fmt::format("case {}: {}", prepared.which->id(), judgement.reason));
      if (result_.status != CellStatus::queued) continue;
      settle(judgement.status, judgement.reason);
      result_.failure = {prepared.which->id(), prepared.inputs.describe(), judgement.mismatch};
      if (op_is_sound && (op_.follows_other_ops() || reference_.follows_other_ops())) doubt_mismatch(prepared);
    }
  }

  /// Another op may have left a setting behind, and that would spoil every call alike. A result that comes and goes
  /// is the op's own race, and is never retried into a pass.
  void doubt_mismatch(const PreparedCase& prepared) {
    for (int repeats = 0; repeats < 2; ++repeats) {
      Tensors actual;
      on_device([&] { actual = op_.call(prepared.inputs, true); });
      if (judge_outputs(prepared, actual).status != CellStatus::passed) continue;
      result_.notes.emplace_back(
          "the same case passed when it was repeated, so the op's result varies from call to call");
      return;
    }
    outcome_.confirm = {.fresh = true};
  }

  void note_dtypes(const PreparedCase& prepared, const Tensors& actual) {
    for (const TensorView& input : prepared.inputs.tensors()) {
      if (op_.carrier(input.dtype) == input.dtype) continue;
      append_unique(result_.notes,
                    fmt::format("numpy has no {}, so the op got those values in float32", name_of(input.dtype)));
    }
    for (const TensorView& output : actual) {
      if (!is_floating(output.dtype) || output.dtype == op_.carrier(job_.dtype) || job_.op.checks.output_dtype)
        continue;
      append_unique(result_.notes,
                    fmt::format("the op returned {}; set output_dtype if that is meant", name_of(output.dtype)));
    }
  }

  void settle(CellStatus status, std::string reason) {
    result_.status = status;
    result_.reason = std::move(reason);
  }

  void record(const RunnerFault& fault) {
    const bool by_op = blamed_ == &op_;
    const Outcome faulted = outcome_of_fault(job_, fault, blamed_name_, by_op);
    const CellStatus status = faulted.result.status;
    const std::string& reason = faulted.result.reason;
    job_.log.remark(reason);
    if (current_) outcome_.interruption = {static_cast<std::size_t>(batch_[*current_].which - cases_.data()), reason};
    if (by_op && current_) ++result_.cases;
    if (by_op && current_ && is_failure(status)) ++result_.failed_cases;
    if (result_.status == CellStatus::failed) {
      result_.notes.push_back("later, " + reason);  // A wrong result stands, whatever broke after it.
      if (op_.follows_other_ops()) {
        outcome_.confirm = {.fresh = true};
        outcome_.suspects = op_.history();
      }
      return;
    }

    settle(status, reason);
    result_.failure = {.trace = fault.trace()};
    if (current_)
      result_.failure = {batch_[*current_].which->id(), batch_[*current_].inputs.describe(), std::nullopt,
                         fault.trace()};
    outcome_.machine_fault = faulted.machine_fault;
    // Memory can be taken by runners that hold no slot.
    const bool crowded =
        fault.kind() == Kind::out_of_memory ? job_.device.slots + job_.device.lookahead > 1 : device_was_shared_;
    const bool contended = fault.kind() == Kind::timeout || fault.kind() == Kind::out_of_memory;
    if (!outcome_.machine_fault && (blamed_->follows_other_ops() || (contended && crowded))) {
      outcome_.confirm = {true, contended};
      if (by_op && !(contended && crowded)) outcome_.suspects = op_.history();
    }
    if (fault.kind() == Kind::code && current_) note_wire_dtype(by_op);
  }

  /// Many gpuemu scripts decode only the dtypes that they were written for.
  void note_wire_dtype(bool by_op) {
    const bool is_script =
        (by_op ? job_.op.implementation.value_or(EntryPoint{}) : job_.op.reference).kind == EntryPoint::Kind::script;
    if (is_script && by_op && (job_.dtype == DType::bfloat16 || is_float8(job_.dtype))) {
      result_.notes.push_back(fmt::format(
          "the script is sent {} as it is; if it cannot decode that, narrow the op's dtypes", name_of(job_.dtype)));
    } else if (is_script && !by_op && job_.op.reference_dtype == DType::float64) {
      result_.notes.emplace_back("a reference script is sent float64; if it decodes only float32, set reference_dtype");
    }
  }

  const Job& job_;
  Conditions conditions_;
  std::vector<Case> cases_;
  Callee op_;
  Callee reference_;

  std::size_t next_ = job_.first_case;
  std::vector<PreparedCase> batch_;
  /// The place in the batch of the case that is in a runner's hands.
  std::optional<std::size_t> current_;
  Callee* blamed_ = &reference_;
  const char* blamed_name_ = "";
  bool device_was_shared_ = false;

  TrialOutcome outcome_;
  CellResult& result_ = outcome_.result;
  std::size_t compared_ = 0;
  double worst_error_ = 0;
  Seconds own_time_{0};
};

}  // namespace

TrialOutcome run_trial(const Job& job, Framework framework, Conditions conditions) {
  const SlotGate::Hold present(job.share.presence, false, job.stop);
  std::optional<SlotGate::Hold> whole_device;
  if (conditions.alone) {
    whole_device.emplace(job.share.slots, true, job.stop);
    job.runners.end_idle_runners(job.device);
  }
  return Trial(job, framework, conditions).run();
}

}  // namespace fleet
