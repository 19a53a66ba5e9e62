#include "agent/trial/constancy.hpp"

#include "shared/judge/judge.hpp"

namespace fleet {

void Constancy::add(const CaseInputs& inputs, Tensors expected) {
  if (!cell_.op.space.is_task || has_varied_) return;
  std::erase_if(expected, [&](const TensorView& each) { return !is_result(cell_.op.checks, each.name); });
  const Case& which = inputs.which();
  if (!firsts_.contains(which.dims)) firsts_[which.dims] = {which, room_.keep(expected)};
  const auto& [first, outputs] = firsts_[which.dims];
  if (first.seed == which.seed && first.values == which.values) return;
  const Judgement as_answer = judge({}, cell_.dtype, {}, outputs, expected, Draws::impossible(), {.is_hostile = true});
  has_varied_ = as_answer.status == CellStatus::failed;
  has_compared_ = true;
}

}  // namespace fleet
