#pragma once

#include "agent/cell/callee.hpp"
#include "shared/judge/judge.hpp"

namespace fleet {

/// How far one case's reference has been rerun.
struct Calibration {
  std::optional<Leeway> leeway;
  int reruns = 0;
};

/// Judges a cell's cases. Before a wrong value fails one, the reference is rerun on inputs that are a step off, to see
/// whether a sound implementation could have missed by as much.
class CaseJudge {
 public:
  /// Without `is_test`, cases are a benchmark's, whose shapes are promised and whose calls give no gradients.
  CaseJudge(const Job& job, bool is_test) : job_(job), is_test_(is_test) {}

  /// A pass has a reason only if it is a warning. Throws Stopped.
  Judgement judge(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected, Calibration& calibration);
  Seconds spent() const { return reference_ ? reference_->spent() : Seconds(0); }

 private:
  /// False once more reruns would tell nothing.
  bool calibrate(const CaseInputs& inputs, const Tensors& expected, Calibration& calibration);
  Tensors rerun(const CaseInputs& inputs, std::optional<int> draw);

  const Job& job_;
  bool is_test_;
  /// Apart from the trial's own, so that a fault here costs only the leeway.
  std::optional<Callee> reference_;
  bool is_broken_ = false;
  bool takes_float32_ = true;
  /// Those of the plain case of each shape.
  std::map<DimValues, Tolerances> at_normal_scale_;
};

}  // namespace fleet
