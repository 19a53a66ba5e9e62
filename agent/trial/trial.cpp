#include "agent/trial/trial.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/trial/case_judge.hpp"
#include "agent/trial/constancy.hpp"
#include "agent/trial/dtype_notes.hpp"
#include "agent/trial/prepared_case.hpp"
#include "agent/trial/presence.hpp"
#include "agent/trial/repeats.hpp"
#include "agent/trial/tally.hpp"
#include "agent/trial/triton_checks.hpp"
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

/// The largest plain case that is cheap, since races need many threads.
std::size_t choose_repeated(const Agenda& agenda, const CaseSpace& space) {
  std::size_t chosen = agenda.recalled;
  double most = -1;
  for (std::size_t i = agenda.recalled; i < agenda.required; ++i) {
    const Case& which = agenda.cases[i];
    const double size = input_elements(space, which.dims);
    if (size <= most || size > kLargestRepeated || which.layout != Layout::contiguous ||
        which.values != ValueKind::normal)
      continue;
    std::tie(chosen, most) = std::pair(i, size);
  }
  return chosen;
}

class Trial {
 public:
  Trial(const Cell& cell, const Errand& errand, Framework framework, Conditions conditions)
      : cell_(cell), errand_(errand), framework_(framework), sides_(cell, errand.casting, framework, conditions) {}

  TrialOutcome run() {
    try {
      run_cases();
    } catch (const RunnerFault& fault) {
      if (is_under_test(sides_.culprit())) judge_batch(false);  // What came before the fault still counts.
      record(fault);
    } catch (const InputError& error) {
      settle(CellStatus::error, error.what());
    }
    const std::string doubt = tally_.finish();
    if (result_.status == CellStatus::queued) conclude(doubt);
    if (result_.status == CellStatus::passed) check_artifacts();
    note_simulation();
    result_.seconds = (sides_.spent() + own_time_).count();
    if (op().has_children()) append_unique(result_.notes, "the op left processes running, and they were stopped");
    return std::move(trial_);
  }

 private:
  void run_cases() {
    sides_.blame(Culprit::reference).identity();
    if (cell_.op.space.is_task && op().on_gpu()) {
      // Its tensors may fill the card. A solution compiles as it loads, and others can use the card meanwhile.
      sides_.blame(Culprit::op).identity();
      sides_.claim_device();
    }
    run_up_to(agenda_.recalled);
    // What the recalled cases have left in its process could hide a fault that the usual order shows.
    if (next_ > errand_.first_case && result_.status == CellStatus::queued && errand_.casting.tool == nullptr) {
      sides_.replace_op();
      weights_ = {};
    }
    run_up_to(agenda_.required);
    if (errand_.purpose == Purpose::reproduction && result_.refused_cases > 0) return insist();
    sides_.begin_variations();
    run_up_to(agenda_.cases.size());
    if (result_.status != CellStatus::queued && result_.status != CellStatus::not_tested && op().on_gpu() &&
        !op().has_used_gpu())
      result_.notes.emplace_back("the op showed no use of the GPU");
  }

  void check_artifacts() {
    const bool is_whole = !errand_.only_case && errand_.first_case == 0;
    if (!is_whole || !is_for_values() || errand_.casting.stand_in != nullptr) return;
    if (!op().on_gpu() && !cell_.op.artifact_checks.empty())
      result_.notes.emplace_back("its 'artifact_checks' are made on GPUs alone");
    CellResult checked = check_triton_kernels(cell_, op(), true);
    settle(checked.status, std::move(checked.reason));
    result_.findings.insert(result_.findings.end(), checked.findings.begin(), checked.findings.end());
    result_.kernel = std::move(checked.kernel);
  }

  void note_simulation() {
    result_.simulated = op().has_simulated();
    if (result_.simulated)
      result_.notes.emplace_back("simulated: its Triton kernels ran in the interpreter, not on a GPU");
    if (result_.simulated && !cell_.op.checks.subset.empty())
      result_.notes.emplace_back("where 'subset' left blocks out, only what the others stored was judged");
    if (op().has_bypassed_kernels() && !result_.simulated && !cell_.op.space.is_task)
      result_.notes.emplace_back("it took its own path for the CPU, so its Triton kernels did not run");
  }

  Callee& op() const { return sides_.op(); }

  /// Otherwise it is run to be watched by a tool, or for what it leaves behind.
  bool is_for_values() const {
    return errand_.casting.tool == nullptr && errand_.purpose != Purpose::survey && errand_.purpose != Purpose::lead_in;
  }

  /// Further cases of a cell that has failed show what the failing ones have in common. A task's cost too much for
  /// that.
  bool is_open() const {
    const bool is_settled = errand_.is_expected_to_fail || (cell_.op.space.is_task && !errand_.is_compared);
    return result_.status == CellStatus::queued || (result_.status == CellStatus::failed && !is_settled);
  }

  void run_up_to(std::size_t end) {
    while (next_ < end && is_open() && !trial_.confirm && !cut_off_at_) {
      prepare_batch(end);
      const Strings& identity = reference_.identity();
      if (std::ranges::any_of(sides_.blame(Culprit::op).identity(),
                              [&](const std::string& name) { return contains(identity, name); })) {
        return settle(CellStatus::not_tested,
                      "the op and its reference are the same code, and a reference is never compared with itself");
      }
      call_op();
      if (op().on_gpu() && op().has_simulated())
        return settle(CellStatus::not_tested, "it was simulated, which never stands for a GPU; unset TRITON_INTERPRET");
      judge_batch(true);
      if (weights_.finish() && result_.status == CellStatus::queued) seek_leak_in_batch();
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
                         cell_.timeout().count(), agenda_.cases.size() - *cut_off_at_, agenda_.cases.size()));
    } else if (constancy_.is_constant()) {
      settle(CellStatus::not_tested, "the task's output does not depend on its input, so constants would solve it");
    } else if (cell_.op.space.is_task && op().has_bypassed_kernels()) {
      settle(CellStatus::not_tested, "on the CPU it does without its kernels, by a fallback; run it on a GPU");
    } else if (op().on_gpu() && !op().has_used_gpu()) {
      settle(CellStatus::not_tested,
             "the op did not run on the GPU: it must return tensors on the device, or for numpy values, work through "
             "the GPU's runtime");
    } else {
      settle(doubt.empty() ? CellStatus::passed : CellStatus::not_tested, doubt);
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
    if (sides_.has_time(callee)) return false;
    cut_off_at_ = std::min(cut_off_at_.value_or(place), place);
    return true;
  }

  void prepare_batch(std::size_t end) {
    batch_.clear();
    op().clear_outputs();
    reference_.clear_outputs();
    const std::size_t most_cases = cell_.op.space.is_task ? 1 : kBatchCases;
    for (std::size_t bytes = 0;
         next_ < end && batch_.size() < most_cases && bytes + reference_.output_bytes() < kBatchBytes; ++next_) {
      const Case& which = agenda_.cases[next_];
      const bool is_told = result_.status == CellStatus::failed && tally_.has_counted(which);
      if (is_told || !can_take(framework_, which.layout, op().on_gpu())) continue;
      if (is_cut_off(reference_, next_)) return;
      batch_.push_back({next_, timed([&] { return CaseInputs(cell_, which); })});
      current_ = batch_.size() - 1;
      const bool has_answer = batch_.back().complete(cell_, errand_.purpose, sides_);
      if (!cell_.op.space.is_task) keep_files("input", batch_.back().inputs.tensors());
      keep_files("expected", batch_.back().expected);
      current_.reset();
      bytes += batch_.back().inputs.bytes();
      has_answer ? constancy_.add(batch_.back().inputs, batch_.back().expected) : batch_.pop_back();
    }
  }

  void keep_files(const char* role, const Tensors& tensors) {
    for (const TensorView& tensor : errand_.purpose == Purpose::reproduction ? tensors : Tensors{})
      outcome_.files[fmt::format("{}.{}.npy", role, abridged(tensor.name, 100))] = format_npy(tensor);
  }

  void call_op() {
    sides_.on_device([&] {
      for (std::size_t i = 0; i < batch_.size() && !is_cut_off(op(), batch_[i].place); ++i) {
        PreparedCase& prepared = batch_[i];
        current_ = i;
        const bool is_refusable =
            errand_.purpose == Purpose::survey || (may_refuse_ && may_refuse(cell_.op, prepared.inputs.which()));
        prepared.answer = sides_.ask(op(), prepared.inputs,
                                     {.is_last = i + 1 == batch_.size(),
                                      .refusal = is_refusable ? Refusal::before_work : Refusal::none,
                                      .weighs_memory = weights_.wants_weight(i + 1 == batch_.size()) && is_for_values(),
                                      .decoys = prepared.find_decoys()});
        weights_.add(*prepared.answer);
      }
    });
    current_.reset();
  }

  /// Its outputs last until the next such call. Its time does not count against the cell's.
  Answer call_again(const PreparedCase& prepared, std::size_t kept_bytes, bool weighs, std::size_t turn = 0) {
    Answer answer;
    op().rewind_outputs(kept_bytes);
    const Seconds left = op().budget();
    op().set_budget(cell_.timeout());
    current_ = static_cast<std::size_t>(&prepared - batch_.data());
    const Question question{.weighs_memory = weighs, .decoys = prepared.find_decoys(), .turn = turn};
    sides_.on_device([&] { answer = op().ask(prepared.inputs, question); });
    op().set_budget(left);
    current_.reset();
    return answer;
  }

  Judgement judge_answer(const PreparedCase& prepared, const Answer& answer, Draws& draws) {
    keep_files("actual", answer.outputs);
    const bool may_draw = errand_.is_compared || result_.failed_cases < kFailuresWorthDraws;
    Judgement judgement =
        timed([&] { return judge_.judge(prepared.inputs, answer.outputs, prepared.expected, draws, may_draw); });
    Findings misdeeds = answer.misdeeds;
    std::erase_if(misdeeds, [&](const Finding& each) {
      return std::ranges::count(prepared.allowed_misdeeds, each.output, &Finding::output) > 0;
    });
    const bool is_doubtful = judgement.mismatch && !judgement.wants_draws && !answer.doubt.empty();
    if (misdeeds.empty()) return is_doubtful ? obstructed(describe(judgement) + "; but " + answer.doubt) : judgement;
    // They are the likelier cause of a wrong value too.
    judgement.findings.insert(judgement.findings.begin(), misdeeds.begin(), misdeeds.end());
    judgement.status = CellStatus::failed;
    judgement.wants_draws = false;
    return judgement;
  }

  /// Adds what many calls of a random op come to. All cases' calls together have one test_timeout.
  void sample(const PreparedCase& prepared, const Answer& first, Judgement& judgement) {
    const bool is_late = sampling_time_ > cell_.timeout();
    if (is_late) cut_off_at_ = std::min(cut_off_at_.value_or(prepared.place), prepared.place);
    judgement.wants_draws = is_late || (result_.status == CellStatus::failed && !errand_.is_compared);
    if (judgement.wants_draws) return;
    const std::size_t kept_bytes = op().output_bytes();
    const Seconds before = op().spent();
    const auto call = [&](std::size_t turn) { return call_again(prepared, kept_bytes, false, turn).outputs; };
    add_judgement(judgement, judge_.judge_samples(prepared.inputs, first.outputs, call));
    op().rewind_outputs(kept_bytes);
    sampling_time_ += op().spent() - before;
  }

  void judge_batch(bool op_is_sound) {
    for (PreparedCase& prepared : batch_) {
      const std::optional<Answer> answer = std::exchange(prepared.answer, std::nullopt);
      if (!is_open()) continue;
      if (answer && answer->refusal) tally_.add_refusal(prepared.inputs.which(), *answer->refusal);
      if (!answer || answer->refusal) continue;
      note_dtypes(cell_, op(), prepared.inputs.stored(), answer->outputs, result_.notes);
      const bool is_first_fault = result_.status == CellStatus::queued;
      Draws draws;
      Judgement judgement = judge_answer(prepared, *answer, draws);
      if (cell_.op.checks.random && judgement.status == CellStatus::passed && op_is_sound && is_for_values())
        sample(prepared, *answer, judgement);
      if (judgement.wants_draws) continue;
      const bool was_wrong = judgement.status != CellStatus::passed;
      if (!was_wrong && (is_first_fault || errand_.is_compared) && op_is_sound)
        judgement = repeat(prepared, *answer, draws).value_or(judgement);
      tally_.add(prepared.inputs, judgement);
      prepared.has_passed = judgement.status == CellStatus::passed;
      if (judgement.status == CellStatus::passed || !is_first_fault || !op_is_sound || !is_open()) continue;
      if (was_wrong && (op().follows_other_ops() || reference_.follows_other_ops())) doubt_mismatch(prepared, draws);
    }
  }

  /// One case stands for all, unless the bits are to be the same.
  std::optional<Judgement> repeat(const PreparedCase& prepared, const Answer& first, Draws& draws) {
    const bool is_chosen =
        prepared.place == repeated_ && errand_.casting.tool == nullptr && errand_.purpose != Purpose::survey;
    if (!is_chosen && !cell_.op.checks.deterministic) return std::nullopt;
    const double affordable = std::min(kTimeToReproduce / sides_.last_call(), kMostRepeatsToReproduce);
    const int repeats =
        errand_.purpose == Purpose::reproduction ? std::max(static_cast<int>(affordable), kRepeats) : kRepeats;
    const std::size_t kept_bytes = op().output_bytes();
    return check_repeats(
        cell_.op.checks, first.outputs, repeats, is_chosen ? std::optional(cell_.timeout()) : std::nullopt,
        [&](bool weighs) { return call_again(prepared, kept_bytes, weighs); },
        [&](const Answer& again) { return judge_answer(prepared, again, draws); });
  }

  /// What a case keeps for its first call only, it does not keep again. The one that keeps the most is the suspect.
  void seek_leak_in_batch() {
    const std::size_t kept_bytes = op().output_bytes();
    const PreparedCase* suspect = nullptr;
    Weight most;
    Weight weight;
    for (const PreparedCase& prepared : batch_) {
      if (!prepared.has_passed) continue;
      if (suspect == nullptr) weight = weigh_after(weight, call_again(prepared, kept_bytes, true));
      weight = weigh_after(weight, call_again(prepared, kept_bytes, true));
      if (suspect == nullptr || weight.growth > most.growth) std::tie(suspect, most) = std::pair(&prepared, weight);
    }
    if (suspect == nullptr) return;
    most.held = weight.held;
    const auto call = [&](bool weighs) { return call_again(*suspect, kept_bytes, weighs); };
    if (const auto leak = check_for_leak(most, true, cell_.timeout(), call)) tally_.add(suspect->inputs, *leak);
  }

  /// Another op may have left a setting behind, and that would spoil every call alike. A result that comes and goes
  /// is the op's own race, and is never retried into a pass.
  void doubt_mismatch(const PreparedCase& prepared, Draws& draws) {
    const std::size_t kept_bytes = op().output_bytes();
    for (int repeats = 0; repeats < 2 && !cell_.op.checks.random; ++repeats) {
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

  void settle(CellStatus status, std::string reason) {
    result_.status = status;
    result_.reason = std::move(reason);
  }

  void record(const RunnerFault& fault) {
    const bool by_op = is_under_test(sides_.culprit());
    Outcome faulted = outcome_of_fault(cell_, fault, sides_.culprit());
    if (by_op && fault.kind() == Kind::timeout && !op().on_gpu() && (op().has_simulated() || cell_.op.space.is_task)) {
      faulted.result = {CellStatus::not_tested,
                        faulted.result.reason + ", which on the CPU says nothing of a kernel; give it smaller 'dims'"};
    }
    const std::string& reason = faulted.result.reason;
    cell_.at.log.remark(reason);
    Failure failure{.trace = fault.trace()};
    if (current_) {
      const CaseInputs& inputs = batch_[*current_].inputs;
      outcome_.interruption = batch_[*current_].place;
      failure.case_id = inputs.which().id();
      failure.inputs = inputs.describe();
      failure.is_lasting = by_op && fault.kind() == Kind::crash;
      if (by_op) tally_.add_fault(inputs.which(), is_failure(faulted.result.status));
    }
    for (const Finding& finding : faulted.result.findings)
      result_.findings.emplace_back(finding).case_id = failure.case_id;

    if (result_.status == CellStatus::failed) {
      result_.notes.push_back("later, " + reason);  // A wrong result stands, whatever broke after it.
      if (op().follows_other_ops()) {
        trial_.confirm = {.fresh = true};
        trial_.suspects = op().history();
      }
      return;
    }
    settle(faulted.result.status, reason);
    result_.failure = std::move(failure);
    outcome_.machine_fault = faulted.machine_fault;
    if (!outcome_.machine_fault) doubt_fault(fault.kind(), by_op);
    if (fault.kind() == Kind::code && current_) note_wire_dtype(cell_, sides_.culprit(), result_.notes);
  }

  /// Earlier ops in its process may be the cause, or its neighbours on the device.
  void doubt_fault(Kind kind, bool by_op) {
    const Device& device = cell_.at.device;
    // Memory can be taken by runners that hold no slot.
    const bool crowded = kind == Kind::out_of_memory ? device.slots + device.lookahead > 1 : sides_.was_device_shared();
    const bool contended = kind == Kind::timeout || kind == Kind::out_of_memory;
    if (!sides_.blamed().follows_other_ops() && !(contended && crowded)) return;
    trial_.confirm = {true, contended};
    if (by_op && !(contended && crowded)) trial_.suspects = op().history();
  }

  const Cell& cell_;
  const Errand& errand_;
  Framework framework_;
  Agenda agenda_ = agenda_of(cell_, errand_);
  std::size_t repeated_ = choose_repeated(agenda_, cell_.op.space);
  Sides sides_;
  Callee& reference_ = sides_.reference();

  std::size_t next_ = errand_.first_case;
  std::vector<PreparedCase> batch_;
  /// The place in the batch of the case that is in a runner's hands.
  std::optional<std::size_t> current_;
  bool may_refuse_ = true;
  BatchWeights weights_;
  /// The first place in the agenda for which there was no time.
  std::optional<std::size_t> cut_off_at_;

  TrialOutcome trial_;
  Outcome& outcome_ = trial_.outcome;
  CellResult& result_ = outcome_.result;
  CaseJudge judge_{cell_, errand_};
  Tally tally_{cell_, errand_, outcome_};
  Constancy constancy_{cell_};
  Seconds own_time_{0};
  Seconds sampling_time_{0};
};

}  // namespace

Agenda agenda_of(const Cell& cell, const Errand& errand) {
  if (errand.purpose != Purpose::lead_in)
    return errand.only_case ? Agenda{{*errand.only_case}, 1}
                            : make_agenda(cell.op, cell.dtype, errand.earlier_failures);
  Agenda before = make_agenda(cell.op, cell.dtype);
  before.cases.erase(std::ranges::find_if(before.cases, [&](const Case& each) { return each == errand.only_case; }),
                     before.cases.end());
  before.required = std::min(before.required, before.cases.size());
  return before;
}

TrialOutcome run_trial(const Cell& cell, const Errand& errand, Framework framework, Conditions conditions) {
  const Station& at = cell.at;
  const Presence present(at);
  std::optional<SlotGate::Hold> whole_device;
  if (conditions.alone) {
    whole_device.emplace(at.share.slots, true, at.stop);
    at.runners.end_idle_runners(at.device);
  }
  return Trial(cell, errand, framework, conditions).run();
}

}  // namespace fleet
