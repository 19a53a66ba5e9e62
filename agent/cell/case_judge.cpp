#include "agent/cell/case_judge.hpp"

#include <algorithm>
#include <cmath>

#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr int kScatterReruns = 8;
/// Only a nudge that breaks the very tie shows that an index hangs on one.
constexpr int kScatterRerunsForIntegers = 24;
constexpr std::size_t kMostElements = std::size_t{1} << 26U;

/// A mask or a label would lose its meaning.
bool may_nudge(const CaseInputs& inputs, const TensorView& tensor, bool is_made) {
  const InputSpec* declared = inputs.find_declared(tensor.name);
  if (!is_floating(tensor.dtype)) return false;
  if (!is_made && declared != nullptr) return declared->fill == Fill::random;
  for (std::size_t i = 0; i < tensor.size(); ++i) {
    if (const long double value = element_at(tensor, i); value != std::floor(value)) return true;
  }
  return false;
}

/// Sound kernels lose such values in what they add them to, and break ties as they like.
bool only_warns(ValueKind kind) {
  return kind == ValueKind::negative || kind == ValueKind::tiny || kind == ValueKind::ties ||
         kind == ValueKind::constant;
}

/// There, how much cancels in a backward pass depends on its formula, which the reference's need not share.
bool strains_gradients(ValueKind kind) {
  return kind != ValueKind::normal && kind != ValueKind::shifted && kind != ValueKind::special;
}

}  // namespace

Judgement CaseJudge::judge(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected,
                           Calibration& calibration) {
  const Case& which = inputs.which();
  Circumstances circumstances{which.dims, is_test_ && is_hostile(job_.op, which), which.values};
  if (!calibration.leeway)
    calibration.leeway.emplace(job_.dtype, circumstances.is_hostile,
                               which.values == ValueKind::clustered || which.values == ValueKind::negative);
  circumstances.leeway = &*calibration.leeway;
  Checks checks = job_.op.checks;
  if (!is_test_) std::erase_if(checks.outputs, [](const OutputChecks& own) { return own.name.starts_with("grad."); });
  const auto judge_now = [&] {
    return fleet::judge(checks, job_.dtype, inputs.tensors(), actual, expected, circumstances);
  };
  Judgement judgement = judge_now();
  while (judgement.takes_leeway && calibrate(inputs, expected, calibration)) judgement = judge_now();
  if (which.values == ValueKind::normal) at_normal_scale_.emplace(which.dims, judgement.tolerances);
  if (!judgement.takes_leeway || !strains_gradients(which.values)) return judgement;

  // A case that runs before its plain one is held to values of about 1.
  const double margin = traits(job_.dtype).bytes >= 4 ? 16 : 2;
  const Tolerances& plain = at_normal_scale_[which.dims];
  for (const TensorView& output : expected) {
    const Tolerance usual = plain.contains(output.name)
                                ? plain.at(output.name)
                                : resolve_tolerance({}, job_.dtype, output.dtype, {.typical = 1});
    if (only_warns(which.values)) circumstances.least[output.name] = {margin * usual.atol, margin * usual.rtol};
    if (output.name.starts_with("grad.")) circumstances.least[output.name] = {std::numeric_limits<float>::max()};
  }
  if (circumstances.least.empty()) return judgement;
  Judgement lenient = judge_now();
  if (lenient.status != CellStatus::passed) return judgement;
  lenient.reason = judgement.reason;
  return lenient;
}

bool CaseJudge::calibrate(const CaseInputs& inputs, const Tensors& expected, Calibration& calibration) {
  const bool is_half = traits(job_.dtype).bytes == 2 && is_floating(job_.dtype);
  const int rerun_number = calibration.reruns++;
  const int most =
      std::ranges::all_of(expected, is_floating, &TensorView::dtype) ? kScatterReruns : kScatterRerunsForIntegers;
  const auto is_vast = [](const TensorView& tensor) { return tensor.size() > kMostElements; };
  if (is_broken_ || !calibration.leeway || rerun_number >= most + (is_half ? 1 : 0) ||
      std::ranges::any_of(inputs.tensors(), is_vast) || std::ranges::any_of(expected, is_vast))
    return false;
  // The second looks for running sums, which would otherwise go through all the others first.
  const bool drifts = is_half && rerun_number == 1;
  const int draw = is_half && rerun_number > 1 ? rerun_number - 1 : rerun_number;
  try {
    const Tensors nudged = rerun(inputs, drifts ? std::nullopt : std::optional(draw));
    drifts ? calibration.leeway->add_drift(inputs.tensors(), expected, nudged)
           : calibration.leeway->add_scatter(expected, nudged);
    return !nudged.empty();
  } catch (const RunnerFault& fault) {
    job_.log.remark(std::string("the tolerance is not calibrated: on nudged inputs, the reference ") + fault.what());
    is_broken_ = true;
    return false;
  }
}

/// In float32 where the reference takes that, so that its own rounding shows too; a script may misread it. Empty if
/// there is nothing to nudge, or the reference turns it down.
Tensors CaseJudge::rerun(const CaseInputs& inputs, std::optional<int> draw) {
  if (!reference_) reference_.emplace(job_, Callee::Role::reference, job_.op.reference_framework, false);
  const bool in_float32 = takes_float32_ && job_.dtype != DType::float64 &&
                          job_.op.reference.kind != EntryPoint::Kind::script &&
                          std::ranges::count(inputs.tensors(), DType::float64, &TensorView::dtype) == 0;
  TensorStore store;
  Tensors nudged;
  bool is_any_nudged = false;
  for (const TensorView& input : inputs.tensors()) {
    nudged.push_back(store.allocate(
        input.name, in_float32 && is_floating(input.dtype) ? DType::float32 : reference_->carrier(input.dtype),
        input.shape));
    const bool nudges = may_nudge(inputs, input, job_.op.make_inputs.has_value());
    nudges ? Leeway::nudge(input, nudged.back(), inputs.which().seed, draw) : convert(input, nudged.back());
    is_any_nudged = is_any_nudged || nudges;
  }
  if (!is_any_nudged) return {};
  reference_->clear_outputs();
  const Answer answer = reference_->ask(
      inputs, {.refusal = Refusal::any, .instead = &nudged, .jitter = draw ? Leeway::step_of(job_.dtype) : 0});
  if (answer.refusal.empty() || !in_float32) return answer.outputs;
  takes_float32_ = false;
  return rerun(inputs, draw);
}

}  // namespace fleet
