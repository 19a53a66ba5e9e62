#include "agent/trial/case_judge.hpp"

#include <algorithm>

#include "agent/trial/blame.hpp"
#include "shared/judge/allowance.hpp"
#include "shared/judge/rule.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// Rounding would rob it of its meaning: 1 - mask must be 0.
bool is_mask(const OpSpec& op, const CaseInputs& inputs, const TensorView& tensor) {
  const InputSpec* declared = inputs.find_declared(tensor.name);
  const bool is_random = !op.space.make_inputs && declared != nullptr && declared->fill == Fill::random;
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

}  // namespace

CaseJudge::CaseJudge(const Cell& cell, const Errand& errand)
    : cell_(cell),
      errand_(errand),
      checks_(errand.purpose == Purpose::timing ? without_gradients(cell.op.checks) : cell.op.checks) {}

Judgement CaseJudge::judge(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected, Draws& draws,
                           bool may_draw) {
  const Case& which = inputs.which();
  const Circumstances circumstances{which.dims, errand_.purpose != Purpose::timing && is_hostile(cell_.op, which),
                                    which.values};
  if (std::ranges::any_of(inputs.tensors(), is_too_large_to_draw) ||
      std::ranges::any_of(expected, is_too_large_to_draw))
    draws = Draws::impossible();
  try {
    while (errand_.purpose == Purpose::accuracy && !circumstances.is_hostile && !draws.is_complete())
      draw(inputs, expected, draws);
    for (;;) {
      Judgement judgement =
          fleet::judge(checks_, cell_.dtype, inputs.tensors(), actual, expected, draws, circumstances);
      if (!(judgement.wants_draws && may_draw) && !(judgement.is_partial && errand_.is_compared)) return judgement;
      // Judging costs about as much as a draw, and a case that two do not settle mostly needs many.
      for (int more = std::max(draws.count() / 2, 1); more > 0 && !draws.is_complete(); --more)
        draw(inputs, expected, draws);
    }
  } catch (const RunnerFault& fault) {
    reference_.reset();
    const Outcome outcome = outcome_of_fault(cell_, fault, Culprit::draw);
    if (outcome.machine_fault) throw std::runtime_error(outcome.result.reason);
    return {.status = CellStatus::error, .obstacle = outcome.result.reason};
  }
}

void CaseJudge::draw(const CaseInputs& inputs, const Tensors& expected, Draws& draws) {
  message::Disturb request{.grain = draws.next_grain(),
                           .turn = draws.next_turn(),
                           .seed = inputs.which().seed,
                           .dtype = cell_.dtype,
                           .precision = checks_.precision,
                           .gradients = checks_.gradients};
  for (const TensorView& input : inputs.tensors()) {
    if (!is_floating(input.dtype) || is_mask(cell_.op, inputs, input)) continue;
    request.dtypes[input.name] = drawn_dtype(checks_, cell_.dtype, input.dtype);
  }
  if (!reference_) reference_.emplace(cell_, errand_.casting, false);
  reference_->set_budget(cell_.timeout());
  draws.add(expected, reference_->draw(inputs, std::move(request)));
}

}  // namespace fleet
