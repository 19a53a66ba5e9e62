#include "agent/cell/trial.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/cell/blame.hpp"
#include "agent/cell/repeats.hpp"
#include "agent/cell/tally.hpp"
#include "shared/tensor/npy.hpp"

namespace fleet {
namespace {

using Kind = RunnerFault::Kind;

constexpr std::size_t kBatchBytes = std::size_t{64} << 20U;
constexpr std::size_t kBatchCases = 64;

/// In elements of inputs.
constexpr double kLargestRepeated = 1U << 20U;
constexpr int kRepeats = 2;
/// A race may need many calls to show again.
constexpr double kMostRepeatsToReproduce = 512;
constexpr Seconds kTimeToReproduce{10};
/// After so many, the verdict is long settled, and no further case is worth its draws.
constexpr int kFailuresWorthDraws = 6;

struct PreparedCase {
  /// In the agenda.
  std::size_t place;
  CaseInputs inputs;
  std::optional<CaseInputs> decoys;
  Tensors expected;
  std::optional<Answer> answer;
};

class Trial {
 public:
  Trial(const Job& job, Framework framework, Conditions conditions)
      : job_(job),
        conditions_(conditions),
        framework_(framework),
        agenda_(job.agenda()),
        op_(start_op()),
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
    const std::string doubt = tally_.finish();
    if (result_.status == CellStatus::queued) conclude(doubt);
    result_.seconds = (op().spent() + reference_.spent() + own_time_).count();
    if (op().has_children()) append_unique(result_.notes, "the op left processes running, and they were stopped");
    return std::move(trial_);
  }

 private:
  void run_cases() {
    blame(reference_, "the reference").identity();
    run_up_to(agenda_.recalled);
    if (next_ > job_.first_case && result_.status == CellStatus::queued && job_.tool == nullptr) replace_op();
    run_up_to(agenda_.required);
    if (job_.purpose == Purpose::reproduction && result_.refused_cases > 0) return insist();
    // Each of the two has had its test_timeout for what was asked of it, and gets as much for the rest.
    time_left_ = {{&op(), timeout()}, {&reference_, timeout()}};
    run_up_to(agenda_.cases.size());
    if (result_.status != CellStatus::queued && result_.status != CellStatus::not_tested && op().on_gpu() &&
        !op().has_used_gpu())
      result_.notes.emplace_back("the op showed no use of the GPU");
  }

  Callee& op() const { return *op_; }
  std::unique_ptr<Callee> start_op() const {
    return std::make_unique<Callee>(job_, Callee::Role::op, framework_, conditions_.fresh, true);
  }
  Seconds timeout() const { return Seconds(job_.shard.settings.test_timeout); }

  /// What the recalled cases have left in its process could hide a fault that the usual order shows.
  void replace_op() {
    own_time_ += op().spent();
    op().retire();
    blame(reference_, "the reference");
    op_ = start_op();
  }

  /// Further cases of a cell that has failed show what the failing ones have in common.
  bool is_open() const {
    return result_.status == CellStatus::queued || (result_.status == CellStatus::failed && !job_.is_expected_to_fail);
  }

  void run_up_to(std::size_t end) {
    while (next_ < end && is_open() && !trial_.confirm && !cut_off_at_) {
      prepare_batch(end);
      const Strings& identity = reference_.identity();
      if (std::ranges::any_of(blame(op(), "the op").identity(),
                              [&](const std::string& name) { return contains(identity, name); })) {
        return settle(CellStatus::not_tested,
                      "the op and its reference are the same code, and a reference is never compared with itself");
      }
      call_op();
      judge_batch(true);
    }
  }

  /// Whoever asks for the very case wants to see the exception.
  void insist() {
    may_refuse_ = false;
    next_ = 0;
    run_up_to(1);
  }

  void conclude(const std::string& doubt) {
    if (cut_off_at_) {
      settle(CellStatus::not_tested,
             fmt::format("test_timeout = {:g} s cut off {} of its {} cases; raise it, or list fewer 'values' and "
                         "'layouts'",
                         timeout().count(), agenda_.cases.size() - *cut_off_at_, agenda_.cases.size()));
    } else if (op().on_gpu() && !op().has_used_gpu()) {
      settle(CellStatus::not_tested,
             "the op did not run on the GPU: it must return tensors on the device, or for numpy values, make a CUDA "
             "context");
    } else {
      settle(doubt.empty() ? CellStatus::passed : CellStatus::not_tested, doubt);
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

  /// Notes it if the callee has no time left for the case at that place.
  bool is_cut_off(Callee& callee, std::size_t place) {
    if (!time_left_.contains(&callee) || time_left_.at(&callee) > Seconds(0)) return false;
    cut_off_at_ = std::min(cut_off_at_.value_or(place), place);
    return true;
  }

  /// A variation's call has a whole timeout, so that only a hang fails the op.
  Answer ask(Callee& callee, const CaseInputs& inputs, const Question& question) {
    callee.identity();
    const auto left = time_left_.find(&callee);
    if (left != time_left_.end()) callee.set_budget(timeout());
    const Seconds before = callee.spent();
    Answer answer = callee.ask(inputs, question);
    last_call_ = callee.spent() - before;
    if (left != time_left_.end()) left->second -= last_call_;
    return answer;
  }

  void prepare_batch(std::size_t end) {
    batch_.clear();
    op().clear_outputs();
    reference_.clear_outputs();
    for (std::size_t bytes = 0;
         next_ < end && batch_.size() < kBatchCases && bytes + reference_.output_bytes() < kBatchBytes; ++next_) {
      const Case& which = agenda_.cases[next_];
      const bool is_told = result_.status == CellStatus::failed && tally_.has_counted(which);
      if (is_told || !can_take(framework_, which.layout, op().on_gpu())) continue;
      if (is_cut_off(reference_, next_)) return;
      batch_.push_back({next_, timed([&] { return CaseInputs(job_, which); })});
      current_ = batch_.size() - 1;
      const bool has_answer = complete_inputs(batch_.back()) && compute_expected(batch_.back());
      current_.reset();
      bytes += batch_.back().inputs.bytes();
      if (!has_answer) batch_.pop_back();
    }
  }

  /// A case of the generator's own may have no right answer, such as the maximum of nothing.
  Refusal refusal_of_reference(const Case& which) const {
    return job_.purpose != Purpose::reproduction && is_hostile(job_.op, which) ? Refusal::any : Refusal::none;
  }

  /// With what only the user's code can tell. False if there is no such case.
  bool complete_inputs(PreparedCase& prepared) {
    const Case& which = prepared.inputs.which();
    const auto make = [&](CaseInputs& inputs) {
      return !job_.op.make_inputs || blame(reference_, "make_inputs").make_inputs(inputs, refusal_of_reference(which));
    };
    if (!make(prepared.inputs)) return false;
    if (which.values == ValueKind::unused) {
      reference_.set_budget(timeout());
      if (!blame(reference_, "the reference").spoil_unused(prepared.inputs)) return false;
    }
    if (!reuses_buffers(which.layout)) return true;
    CaseInputs& decoys = prepared.decoys.emplace(job_, Case{which.seed + 1, which.dims});
    return make(decoys) && decoys.has_form_of(prepared.inputs);
  }

  bool compute_expected(PreparedCase& prepared) {
    Answer answer;
    const auto compute = [&] {
      answer = ask(blame(reference_, "the reference"), prepared.inputs,
                   {.refusal = refusal_of_reference(prepared.inputs.which())});
    };
    reference_.on_gpu() ? on_device(compute) : compute();
    prepared.expected = answer.outputs;
    keep_files("input", prepared.inputs.tensors());
    keep_files("expected", prepared.expected);
    return answer.refusal.empty();
  }

  void keep_files(const char* role, const Tensors& tensors) {
    for (const TensorView& tensor : job_.purpose == Purpose::reproduction ? tensors : Tensors{})
      outcome_.files[fmt::format("{}.{}.npy", role, abridged(tensor.name, 100))] = format_npy(tensor);
  }

  static const CaseInputs* decoys_of(const PreparedCase& prepared) {
    return prepared.decoys ? &*prepared.decoys : nullptr;
  }

  void call_op() {
    on_device([&] {
      for (std::size_t i = 0; i < batch_.size() && !is_cut_off(op(), batch_[i].place); ++i) {
        PreparedCase& prepared = batch_[i];
        current_ = i;
        const bool is_refusable =
            job_.purpose == Purpose::survey || (may_refuse_ && may_refuse(job_.op, prepared.inputs.which()));
        prepared.answer = ask(op(), prepared.inputs,
                              {.is_last = i + 1 == batch_.size(),
                               .refusal = is_refusable ? Refusal::before_work : Refusal::none,
                               .decoys = decoys_of(prepared)});
      }
    });
    current_.reset();
  }

  /// Its outputs last until the next such call. Its time does not count against the cell's.
  Answer call_again(const PreparedCase& prepared, std::size_t kept_bytes, bool weighs) {
    Answer answer;
    op().rewind_outputs(kept_bytes);
    const Seconds left = op().budget();
    op().set_budget(timeout());
    current_ = static_cast<std::size_t>(&prepared - batch_.data());
    on_device([&] { answer = op().ask(prepared.inputs, {.weighs_memory = weighs, .decoys = decoys_of(prepared)}); });
    op().set_budget(left);
    current_.reset();
    return answer;
  }

  Judgement judge_answer(const PreparedCase& prepared, const Answer& answer, Draws& draws) {
    keep_files("actual", answer.outputs);
    const bool may_draw = job_.is_compared || result_.failed_cases < kFailuresWorthDraws;
    Judgement judgement =
        timed([&] { return judge_.judge(prepared.inputs, answer.outputs, prepared.expected, draws, may_draw); });
    if (answer.misdeed.empty()) return judgement;
    // It is the likelier cause of a wrong value too.
    const bool is_wrong = judgement.status == CellStatus::failed && !judgement.wants_draws;
    judgement.reason = "the op " + abridged(answer.misdeed, 400) + (is_wrong ? "\n" + judgement.reason : "");
    judgement.status = CellStatus::failed;
    judgement.wants_draws = false;
    return judgement;
  }

  void judge_batch(bool op_is_sound) {
    for (PreparedCase& prepared : batch_) {
      const std::optional<Answer> answer = std::exchange(prepared.answer, std::nullopt);
      if (!is_open()) continue;
      if (answer && !answer->refusal.empty()) tally_.add_refusal(prepared.inputs.which(), answer->refusal);
      if (!answer || !answer->refusal.empty()) continue;
      note_dtypes(prepared, answer->outputs);
      const bool is_first_fault = result_.status == CellStatus::queued;
      Draws draws;
      Judgement judgement = judge_answer(prepared, *answer, draws);
      if (judgement.wants_draws) continue;
      const bool was_wrong = judgement.status != CellStatus::passed;
      if (!was_wrong && is_first_fault && op_is_sound) judgement = repeat(prepared, *answer, draws).value_or(judgement);
      tally_.add(prepared.inputs, judgement);
      if (judgement.status == CellStatus::passed || !is_first_fault || !op_is_sound || !is_open()) continue;
      if (was_wrong && (op().follows_other_ops() || reference_.follows_other_ops())) doubt_mismatch(prepared, draws);
    }
  }

  /// One case stands for all, unless the bits are to be the same.
  std::optional<Judgement> repeat(const PreparedCase& prepared, const Answer& first, Draws& draws) {
    const bool is_chosen = prepared.place == repeated_ && job_.tool == nullptr && job_.purpose != Purpose::survey;
    if (!is_chosen && !job_.op.checks.deterministic) return std::nullopt;
    const double affordable = std::min(kTimeToReproduce / last_call_, kMostRepeatsToReproduce);
    const int repeats =
        job_.purpose == Purpose::reproduction ? std::max(static_cast<int>(affordable), kRepeats) : kRepeats;
    const std::size_t kept_bytes = op().output_bytes();
    return check_repeats(
        job_.op.checks, first.outputs, repeats, is_chosen,
        [&](bool weighs) { return call_again(prepared, kept_bytes, weighs); },
        [&](const Answer& again) { return judge_answer(prepared, again, draws); });
  }

  /// The largest plain case that is cheap, since races need many threads.
  std::size_t choose_repeated() const {
    std::size_t chosen = agenda_.recalled;
    double most = -1;
    for (std::size_t i = agenda_.recalled; i < agenda_.required; ++i) {
      const Case& which = agenda_.cases[i];
      const double size = input_elements(job_.op, which.dims);
      if (size <= most || size > kLargestRepeated || which.layout != Layout::contiguous ||
          which.values != ValueKind::normal)
        continue;
      std::tie(chosen, most) = std::pair(i, size);
    }
    return chosen;
  }

  /// Another op may have left a setting behind, and that would spoil every call alike. A result that comes and goes
  /// is the op's own race, and is never retried into a pass.
  void doubt_mismatch(const PreparedCase& prepared, Draws& draws) {
    const std::size_t kept_bytes = op().output_bytes();
    for (int repeats = 0; repeats < 2; ++repeats) {
      if (judge_answer(prepared, call_again(prepared, kept_bytes, false), draws).status != CellStatus::passed) continue;
      result_.notes.emplace_back(
          "the same case passed when it was repeated, so the op's result varies from call to call");
      return;
    }
    trial_.confirm = {.fresh = true};
    // Where running the op's earlier cells again repeats all that came before, the fault must then come back.
    const auto is_repeated = [&](const PastCell& past) {
      return std::ranges::count(op().history(), past.op.name, [](const PastCell& own) { return own.op.name; }) > 0;
    };
    if (std::ranges::all_of(reference_.history(), is_repeated)) trial_.suspects = op().history();
  }

  void note_dtypes(const PreparedCase& prepared, const Tensors& actual) {
    for (const TensorView& input : prepared.inputs.tensors()) {
      if (op().carrier(input.dtype) == input.dtype) continue;
      append_unique(result_.notes,
                    fmt::format("numpy has no {}, so the op got those values in float32", name_of(input.dtype)));
    }
    for (const TensorView& output : actual) {
      if (!is_floating(output.dtype) || output.dtype == op().carrier(job_.dtype) || output.name.starts_with("grad.") ||
          job_.op.checks.output_dtype)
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
    const bool by_op = blamed_ == &op();
    const Outcome faulted = outcome_of_fault(job_, fault, blamed_name_, by_op);
    const CellStatus status = faulted.result.status;
    const std::string& reason = faulted.result.reason;
    job_.log.remark(reason);
    if (current_) outcome_.interruption = {batch_[*current_].place, reason};
    if (by_op && current_ && !tally_.has_counted(batch_[*current_].inputs.which())) ++result_.cases;
    if (by_op && current_ && is_failure(status)) {
      ++result_.failed_cases;
      outcome_.tried_cases.push_back({batch_[*current_].inputs.which(), true});
    }
    if (result_.status == CellStatus::failed) {
      result_.notes.push_back("later, " + reason);  // A wrong result stands, whatever broke after it.
      if (op().follows_other_ops()) {
        trial_.confirm = {.fresh = true};
        trial_.suspects = op().history();
      }
      return;
    }

    settle(status, reason);
    result_.failure = {.trace = fault.trace()};
    if (current_) {
      const CaseInputs& inputs = batch_[*current_].inputs;
      result_.failure = {.case_id = inputs.which().id(),
                         .inputs = inputs.describe(),
                         .trace = fault.trace(),
                         .is_lasting = by_op && fault.kind() == Kind::crash};
    }
    outcome_.machine_fault = faulted.machine_fault;
    // Memory can be taken by runners that hold no slot.
    const bool crowded =
        fault.kind() == Kind::out_of_memory ? job_.device.slots + job_.device.lookahead > 1 : device_was_shared_;
    const bool contended = fault.kind() == Kind::timeout || fault.kind() == Kind::out_of_memory;
    if (!outcome_.machine_fault && (blamed_->follows_other_ops() || (contended && crowded))) {
      trial_.confirm = {true, contended};
      if (by_op && !(contended && crowded)) trial_.suspects = op().history();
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
  Framework framework_;
  Agenda agenda_;
  std::size_t repeated_ = choose_repeated();
  std::unique_ptr<Callee> op_;
  Callee reference_;

  std::size_t next_ = job_.first_case;
  std::vector<PreparedCase> batch_;
  /// The place in the batch of the case that is in a runner's hands.
  std::optional<std::size_t> current_;
  Callee* blamed_ = &reference_;
  const char* blamed_name_ = "";
  bool device_was_shared_ = false;

  bool may_refuse_ = true;
  /// For the variations; empty before them.
  std::map<const Callee*, Seconds> time_left_;
  /// The first place in the agenda for which there was no time.
  std::optional<std::size_t> cut_off_at_;
  Seconds last_call_{0};

  TrialOutcome trial_;
  Outcome& outcome_ = trial_.outcome;
  CellResult& result_ = outcome_.result;
  CaseJudge judge_{job_, true};
  Tally tally_{job_, outcome_};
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
