#include "agent/trial/prepared_case.hpp"

namespace fleet {

bool PreparedCase::complete(const Cell& cell, Purpose purpose, Sides& sides) {
  const Case& which = inputs.which();
  // A case of the generator's own may have no right answer, such as the maximum of nothing.
  const Refusal refusal = purpose != Purpose::reproduction && is_hostile(cell.op, which) ? Refusal::any : Refusal::none;
  if (!sides.blame(Culprit::make_inputs).make_inputs(inputs, refusal)) return false;
  if (which.values == ValueKind::unused) {
    sides.reference().set_budget(cell.timeout());
    if (!sides.blame(Culprit::reference).spoil_unused(inputs)) return false;
  }
  if (reuses_buffers(which.layout)) {
    CaseInputs& other = decoys.emplace(cell, Case{which.seed + 1, which.dims});
    if (!sides.blame(Culprit::make_inputs).make_inputs(other, refusal) || !other.has_form_of(inputs)) return false;
  }

  Answer right;
  const auto compute = [&] { right = sides.ask(sides.blame(Culprit::reference), inputs, {.refusal = refusal}); };
  sides.reference().on_gpu() ? sides.on_device(compute) : compute();
  expected = right.outputs;
  allowed_misdeeds = right.misdeeds;
  inputs.describe_as(right.inputs);
  return !right.refusal;
}

}  // namespace fleet
