#include "agent/cell/case_judge.hpp"

#include <algorithm>

#include "agent/cell/blame.hpp"
#include "shared/judge/allowance.hpp"
#include "shared/judge/rule.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// Rounding would rob it of its meaning: 1 - mask must be 0.
bool is_mask(const OpSpec& op, const CaseInputs& inputs, const TensorView& tensor) {
  const InputSpec* declared = inputs.find_declared(tensor.name);
  const bool is_random = !op.make_inputs && declared != nullptr && declared->fill == Fill::random;
  if (is_random || contains(op.gradients, tensor.name)) return false;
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

CaseJudge::CaseJudge(const Job& job, bool is_test) : job_(job), is_test_(is_test), checks_(job.op.checks) {
  if (!is_test) std::erase_if(checks_.outputs, [](const OutputChecks& own) { return own.name.starts_with("grad."); });
}

Judgement CaseJudge::judge(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected, Draws& draws,
                           bool may_draw) {
  const Case& which = inputs.which();
  const Circumstances circumstances{which.dims, is_test_ && is_hostile(job_.op, which), which.values};
  if (std::ranges::any_of(inputs.tensors(), is_too_large_to_draw) ||
      std::ranges::any_of(expected, is_too_large_to_draw))
    draws = Draws::impossible();
  try {
    while (job_.purpose == Purpose::accuracy && !circumstances.is_hostile && !draws.is_complete())
      draw(inputs, expected, draws);
    for (;;) {
      Judgement judgement = fleet::judge(checks_, job_.dtype, inputs.tensors(), actual, expected, draws, circumstances);
      if (!judgement.wants_draws || !may_draw) return judgement;
      // Judging costs about as much as a draw, and a case that two do not settle mostly needs many.
      for (int more = std::max(draws.count() / 2, 1); more > 0 && !draws.is_complete(); --more)
        draw(inputs, expected, draws);
    }
  } catch (const RunnerFault& fault) {
    reference_.reset();
    const Outcome outcome = outcome_of_fault(job_, fault, "run again to find the tolerance, the reference", false);
    if (outcome.machine_fault) throw std::runtime_error(outcome.result.reason);
    return {CellStatus::error, outcome.result.reason};
  }
}

void CaseJudge::draw(const CaseInputs& inputs, const Tensors& expected, Draws& draws) {
  Disturbance disturbance{draws.next_grain(), draws.next_turn()};
  for (const TensorView& input : inputs.tensors()) {
    if (!is_floating(input.dtype) || is_mask(job_.op, inputs, input)) continue;
    disturbance.dtypes[input.name] = drawn_dtype(checks_, job_.dtype, input.dtype);
  }
  if (!reference_) reference_.emplace(job_, Callee::Role::reference, job_.op.reference_framework, false);
  reference_->set_budget(Seconds(job_.shard.settings.test_timeout));
  draws.add(expected, reference_->draw(inputs, disturbance, is_test_));
}

}  // namespace fleet
