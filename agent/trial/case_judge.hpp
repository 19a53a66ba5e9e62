#pragma once

#include "agent/trial/blame.hpp"
#include "agent/trial/callee.hpp"
#include "shared/judge/samples.hpp"

namespace fleet {

/// Calls one side of a random op again. Its outputs last until the next such call.
using CallTurn = std::function<Tensors(std::size_t)>;

/// Puts a cell's cases to the judge, and gets it what it asks of the reference: draws, and the user's check. No case's
/// judgement depends on another's.
class CaseJudge {
 public:
  CaseJudge(const Cell& cell, const Errand& errand);

  // These throw Stopped, or another exception for a fault of the machine.

  /// `draws` are the case's own, and serve all of its calls. Without `may_draw`, the judgement may still want some.
  Judgement judge(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected, Draws& draws,
                  bool may_draw = true);
  /// For a random op whose first call, which gave `first`, has passed that. What `call_op` throws goes on.
  Judgement judge_samples(const CaseInputs& inputs, const Tensors& first, const CallTurn& call_op);

  Circumstances circumstances_of(const Case& which) const;
  Seconds spent() const { return reference_ ? reference_->spent() : Seconds(0); }

 private:
  /// One case's tensors.
  struct Pair {
    const CaseInputs& inputs;
    const Tensors& actual;
    const Tensors& expected;
    Circumstances circumstances;
  };

  Judgement guarded(const std::function<Judgement()>& work);
  Callee& reference();
  Tensors call_reference(const CaseInputs& inputs, std::size_t turn);
  Judgement compare(const Checks& checks, const Pair& pair, Draws& draws, bool may_draw);
  Judgement check(const Pair& pair, Draws& draws);
  bool is_reference_random(const Pair& pair);
  Draw draw(const CaseInputs& inputs, Grain grain, int turn, std::size_t call = 0);
  Judgement excuse_ties(const CaseInputs& inputs, const Tensors& first, std::vector<Samples>& outputs);

  const Cell& cell_;
  const Errand& errand_;
  Checks checks_;
  /// Apart from the trial's own, whose memory holds the expected values.
  std::optional<Callee> reference_;
  Culprit culprit_ = Culprit::draw;
  /// How many of the reference's elements have come out the same twice.
  std::size_t steady_elements_ = 0;
};

}  // namespace fleet
