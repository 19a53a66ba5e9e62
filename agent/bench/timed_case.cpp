#include "agent/bench/timed_case.hpp"

#include <algorithm>
#include <cstring>

namespace fleet {
namespace {

CaseInputs inputs_of(const Job& job, const Case& which, Callee& reference) {
  CaseInputs inputs(job, which);
  if (job.op.make_inputs) reference.make_inputs(inputs);
  return inputs;
}

bool are_identical(const TensorView& first, const TensorView& second) {
  return first.name == second.name && first.dtype == second.dtype && first.shape == second.shape &&
         std::memcmp(first.data, second.data, first.bytes()) == 0;
}

}  // namespace

TimedCase::TimedCase(const Job& job, Benchmark benchmark, Callee& reference)
    : job_(&job), benchmark_(std::move(benchmark)), inputs_(inputs_of(job, benchmark_.which, reference)) {
  expected_ = store_.keep(reference.call(inputs_));
  if (job.device.is_gpu() && frameworks_to_run(job.op).front() == Framework::pytorch) {
    CaseInputs other = inputs_of(job, {benchmark_.which.seed + 1, benchmark_.which.dims}, reference);
    if (other.has_form_of(inputs_)) decoys_ = std::move(other);
  }
  reference.clear_outputs();
}

std::optional<Judgement> TimedCase::find_fault(const std::vector<Tensors>& bounds) {
  for (const Tensors& outputs : bounds) {
    if (!proven_.empty() && std::ranges::equal(outputs, proven_, are_identical)) continue;
    Judgement judgement = CaseJudge(*job_, false).judge(inputs_, outputs, expected_, draws_);
    if (judgement.status != CellStatus::passed) return judgement;
    if (proven_.empty()) proven_ = store_.keep(outputs);
  }
  return std::nullopt;
}

}  // namespace fleet
