#include "agent/trial/case_judge.hpp"

#include <algorithm>

#include "agent/trial/user_check.hpp"
#include "shared/judge/allowance.hpp"
#include "shared/judge/distribution.hpp"
#include "shared/judge/rule.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// So many elements that come out the same twice show that a reference is not random.
constexpr std::size_t kSteadyElements = 4096;
constexpr int kMostSecondCalls = 8;

constexpr const char* kRandomReference =
    "the reference is random: two calls on the same inputs gave different results. Write random = true to judge the op "
    "by its distribution, or for a module's dropout, training = false";

/// Rounding would rob it of its meaning: 1 - mask must be 0.
bool is_mask(const OpSpec& op, const CaseInputs& inputs, const TensorView& tensor) {
  const InputSpec* declared = inputs.find_declared(tensor.name);
  const bool is_random = !op.space.make_inputs && declared != nullptr && declared->fill == Fill::random;
  if (declared != nullptr && declared->fill == Fill::output) return true;
  if (is_random || contains(op.checks.gradients, tensor.name)) return false;
  bool has_ones = false;
  for (std::size_t i = 0, count = tensor.size(); i < count; ++i) {
    const long double value = element_at(tensor, i);
    if (value != 0 && value != 1) return false;
    has_ones = has_ones || value == 1;
  }
  return has_ones;
}

bool is_too_large_to_draw(const TensorView& tensor) {
  return tensor.size() > kMostDrawnElements;
}

bool have_same_integers(const Reading& reading) {
  return std::ranges::all_of(reading.expected, [&](const TensorView& wanted) {
    const TensorView* got = find_tensor(reading.actual, wanted.name);
    return is_floating(wanted.dtype) || (got != nullptr && values_of(*got) == values_of(wanted));
  });
}

}  // namespace

CaseJudge::CaseJudge(const Cell& cell, const Errand& errand)
    : cell_(cell),
      errand_(errand),
      checks_(errand.purpose == Purpose::timing ? without_gradients(cell.op.checks) : cell.op.checks) {}

Circumstances CaseJudge::circumstances_of(const Case& which) const {
  return {which.dims, errand_.purpose != Purpose::timing && is_hostile(cell_.op, which), which.values,
          paddings_of(cell_.op.space, which)};
}

Judgement CaseJudge::judge(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected, Draws& draws,
                           bool may_draw) {
  const Pair pair{inputs, actual, expected, circumstances_of(inputs.which())};
  if (std::ranges::any_of(inputs.tensors(), is_too_large_to_draw) ||
      std::ranges::any_of(expected, is_too_large_to_draw))
    draws = Draws::impossible();
  const auto work = [&] {
    Judgement judgement = compare(checks_, pair, draws, may_draw);
    const bool has_no_answer = pair.circumstances.is_hostile && judgement.has_overflowed;
    if (!checks_.check || judgement.status != CellStatus::passed || has_no_answer) return judgement;
    Judgement checked = check(pair, draws);
    judgement.is_telling = false;  // Right gradients say nothing for a check that cannot fail.
    add_judgement(judgement, std::move(checked));
    return judgement;
  };
  return guarded([&] {
    try {
      return work();
    } catch (const RunnerFault& fault) {
      // The kernel may have picked this process for the memory that others took.
      if (fault.kind() != RunnerFault::Kind::out_of_memory) throw;
      reference_.reset();
      return work();
    }
  });
}

Judgement CaseJudge::guarded(const std::function<Judgement()>& work) {
  try {
    return work();
  } catch (const InputError& error) {
    return obstructed(error.what());
  } catch (const RunnerFault& fault) {
    reference_.reset();
    const Outcome outcome = outcome_of_fault(cell_, fault, culprit_);
    if (outcome.machine_fault) throw std::runtime_error(outcome.result.reason);
    return {.status = CellStatus::error, .obstacle = outcome.result.reason, .trace = fault.trace()};
  }
}

Callee& CaseJudge::reference() {
  if (!reference_) reference_.emplace(cell_, errand_.casting, false);
  reference_->set_budget(cell_.timeout());
  return *reference_;
}

Tensors CaseJudge::call_reference(const CaseInputs& inputs, std::size_t turn) {
  culprit_ = Culprit::reference;
  reference().clear_outputs();
  return reference().ask(inputs, {.turn = turn}).outputs;
}

Judgement CaseJudge::compare(const Checks& checks, const Pair& pair, Draws& draws, bool may_draw) {
  const Tensors& inputs = pair.inputs.tensors();
  const auto add_draws = [&](int count) {
    Reading reading(checks, inputs, pair.actual, pair.expected, pair.circumstances);
    for (; count > 0 && !draws.is_complete(); --count)
      reading.add_to(draws, draw(pair.inputs, draws.next_grain(), draws.next_turn()));
  };
  if (errand_.purpose == Purpose::accuracy && !pair.circumstances.is_hostile && !checks.random && !checks.check)
    add_draws(kFineDraws + kCoarseDraws);
  for (bool is_first = true;; is_first = false) {
    Judgement judgement =
        fleet::judge(checks, cell_.dtype, inputs, pair.actual, pair.expected, draws, pair.circumstances);
    // Its draws would excuse anything, and without draws the op would be blamed.
    if (is_first && judgement.status == CellStatus::failed && !checks_.check && is_reference_random(pair))
      return obstructed(kRandomReference);
    if (!(judgement.wants_draws && may_draw) && !(judgement.is_partial && errand_.is_compared)) return judgement;
    // Judging costs about as much as a draw, and a case that two do not settle mostly needs many.
    add_draws(std::max(draws.count() / 2, 1));
  }
}

bool CaseJudge::is_reference_random(const Pair& pair) {
  if (checks_.random || errand_.purpose == Purpose::timing) return false;
  // Sums by atomics differ too, but by less than this.
  const Checks rounding_only{.check_nan = false, .unordered = checks_.unordered, .gradients = checks_.gradients};
  const Circumstances lenient{.is_hostile = true};
  for (int calls = 0; calls < kMostSecondCalls && steady_elements_ < kSteadyElements; ++calls) {
    const Judgement again = fleet::judge(rounding_only, cell_.dtype, pair.inputs.tensors(),
                                         call_reference(pair.inputs, 0), pair.expected, Draws::impossible(), lenient);
    if (again.status == CellStatus::failed) return true;
    steady_elements_ += again.compared;
  }
  return false;
}

Judgement CaseJudge::check(const Pair& pair, Draws& draws) {
  const Reading reading(checks_, pair.inputs.tensors(), pair.actual, pair.expected, pair.circumstances);
  culprit_ = Culprit::check;
  const bool is_hostile = pair.circumstances.is_hostile;
  Judgement judgement = run_check(reference(), {checks_, cell_.dtype, pair.inputs, reading, is_hostile});
  if (judgement.status != CellStatus::failed || !is_hostile || checks_.random || !have_same_integers(reading))
    return judgement;
  // A check's tolerance was not written for such values.
  Checks usual = checks_;
  usual.check.reset();
  return compare(usual, pair, draws, true).status == CellStatus::passed ? Judgement{} : judgement;
}

Draw CaseJudge::draw(const CaseInputs& inputs, Grain grain, int turn, std::size_t call) {
  message::Disturb request{.grain = grain,
                           .turn = turn,
                           .seed = inputs.which().seed,
                           .dtype = cell_.dtype,
                           .precision = checks_.precision,
                           .gradients = checks_.gradients};
  for (const TensorView& input : inputs.tensors()) {
    if (!is_floating(input.dtype) || is_mask(cell_.op, inputs, input)) continue;
    request.dtypes[input.name] = drawn_dtype(checks_, cell_.dtype, input.dtype);
  }
  culprit_ = Culprit::draw;
  return reference().draw(inputs, std::move(request), call);
}

Judgement CaseJudge::judge_samples(const CaseInputs& inputs, const Tensors& first, const CallTurn& call_op) {
  const Circumstances circumstances = circumstances_of(inputs.which());
  std::size_t elements = 0;
  for (const TensorView& output : first) elements += output.size();
  std::vector<Samples> outputs;
  for (std::size_t turn = 0; turn < count_turns(elements, circumstances.is_hostile) && elements > 0; ++turn) {
    const Tensors actual = turn == 0 ? first : call_op(turn);
    Judgement judgement = guarded([&] {
      const Tensors expected = call_reference(inputs, turn);
      Judgement form = fleet::judge(checks_, cell_.dtype, inputs.tensors(), actual, expected, {}, circumstances);
      if (form.status != CellStatus::passed) return form;
      add_samples(outputs, checks_, cell_.dtype, inputs.tensors(),
                  Reading(checks_, inputs.tensors(), actual, expected, circumstances), circumstances);
      return form;
    });
    if (judgement.status != CellStatus::passed) return judgement;
  }
  const Judgement judgement = judge_distribution(outputs);
  return judgement.status != CellStatus::failed ? judgement
                                                : guarded([&] { return excuse_ties(inputs, first, outputs); });
}

/// The reference is run under rounding with the random numbers that it had before, if it lets itself be seeded.
Judgement CaseJudge::excuse_ties(const CaseInputs& inputs, const Tensors& first, std::vector<Samples>& outputs) {
  const Circumstances circumstances = circumstances_of(inputs.which());
  const auto excuse = [](std::vector<Samples>& samples, std::size_t turn, const Tensors& again) {
    for (Samples& each : samples) {
      if (const TensorView* own = find_tensor(again, each.name)) each.excuse(turn, *own);
    }
  };
  Judgement before = judge_distribution(outputs);
  TensorStore room;
  Reading reading(checks_, inputs.tensors(), first, room.keep(call_reference(inputs, 0)), circumstances);
  std::vector<Samples> repeated = outputs;
  for (std::size_t turn = 0; turn < kMostSecondCalls; ++turn)
    excuse(repeated, turn, reading.read({call_reference(inputs, turn)}).outputs);
  if (!std::ranges::equal(repeated, outputs, {}, &Samples::is_left_out, &Samples::is_left_out)) return before;

  for (std::size_t turn = 0; turn < count_turns(0, true); ++turn)
    excuse(outputs, turn, reading.read(draw(inputs, Grain::fine, static_cast<int>(turn), turn)).outputs);
  Judgement after = judge_distribution(outputs);
  if (after.status != CellStatus::passed || circumstances.is_hostile || 2 * after.compared >= before.compared)
    return after;
  return obstructed(describe(before) + "; but ties and rounding decide most of the reference's own values here, so " +
                    "that proves nothing. Give it inputs without ties, or a wider dtype");
}

}  // namespace fleet
