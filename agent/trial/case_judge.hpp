#pragma once

#include "agent/trial/callee.hpp"
#include "shared/judge/judge.hpp"

namespace fleet {

/// Puts a cell's cases to the judge, and gets it the reference's draws as it asks for them. Nothing of one case is kept
/// for the next.
class CaseJudge {
 public:
  CaseJudge(const Cell& cell, const Errand& errand);

  /// `draws` are the case's own, and serve all of its calls. Without `may_draw`, the judgement may still want some.
  /// Throws Stopped, or another exception for a fault of the machine.
  Judgement judge(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected, Draws& draws,
                  bool may_draw = true);
  Seconds spent() const { return reference_ ? reference_->spent() : Seconds(0); }

 private:
  void draw(const CaseInputs& inputs, const Tensors& expected, Draws& draws);

  const Cell& cell_;
  const Errand& errand_;
  Checks checks_;
  /// Apart from the trial's own, whose memory holds the expected values.
  std::optional<Callee> reference_;
};

}  // namespace fleet
