#include "agent/stages/timing/timed_case.hpp"

#include <algorithm>
#include <cstring>

namespace fleet {
namespace {

CaseInputs inputs_of(const Cell& cell, const Case& which, Callee& reference) {
  CaseInputs inputs(cell, which);
  reference.make_inputs(inputs);
  return inputs;
}

bool are_identical(const TensorView& first, const TensorView& second) {
  return first.name == second.name && first.dtype == second.dtype && first.shape == second.shape &&
         std::memcmp(first.data, second.data, first.bytes()) == 0;
}

}  // namespace

TimedCase::TimedCase(const Cell& cell, Benchmark benchmark, Callee& reference)
    : cell_(&cell), benchmark_(std::move(benchmark)), inputs_(inputs_of(cell, benchmark_.which, reference)) {
  Tensors outputs = reference.call(inputs_);
  std::erase_if(outputs, [](const TensorView& each) { return is_state(each.name); });
  expected_ = store_.keep(outputs);
  if (cell.at.device.is_gpu() && frameworks_to_run(cell.op).front() == Framework::pytorch) {
    CaseInputs other = inputs_of(cell, {benchmark_.which.seed + 1, benchmark_.which.dims}, reference);
    if (other.has_form_of(inputs_)) decoys_ = std::move(other);
  }
  reference.clear_outputs();
}

std::optional<Judgement> TimedCase::find_fault(const std::vector<Tensors>& bounds) {
  const Errand errand{Purpose::timing};
  for (const Tensors& outputs : bounds) {
    if (!proven_.empty() && std::ranges::equal(outputs, proven_, are_identical)) continue;
    Judgement judgement = CaseJudge(*cell_, errand).judge(inputs_, outputs, expected_, draws_);
    if (judgement.status != CellStatus::passed) return judgement;
    if (proven_.empty()) proven_ = store_.keep(outputs);
  }
  return std::nullopt;
}

}  // namespace fleet
