#include "agent/trial/sides.hpp"

namespace fleet {

Sides::Sides(const Cell& cell, const Casting& casting, Framework framework, Conditions conditions)
    : cell_(cell),
      casting_(casting),
      framework_(framework),
      conditions_(conditions),
      op_(start_op()),
      reference_(cell, casting, conditions.fresh) {}

Callee& Sides::blame(Culprit culprit) {
  culprit_ = culprit == Culprit::op && casting_.stand_in != nullptr ? Culprit::stand_in : culprit;
  return blamed();
}

void Sides::claim_device() {
  if (!std::exchange(conditions_.alone, true)) whole_device_.emplace(cell_.at.share.slots, true, cell_.at.stop);
}

void Sides::on_device(const std::function<void()>& work) {
  if (conditions_.alone) return work();
  const SlotGate::Hold hold(cell_.at.share.slots, false, cell_.at.stop);
  try {
    work();
  } catch (const RunnerFault&) {
    was_device_shared_ = hold.was_shared();
    throw;
  }
}

void Sides::begin_variations() {
  time_left_ = {{op_.get(), cell_.timeout()}, {&reference_, cell_.timeout()}};
}

bool Sides::has_time(const Callee& callee) const {
  return !time_left_.contains(&callee) || time_left_.at(&callee) > Seconds(0);
}

Answer Sides::ask(Callee& callee, const CaseInputs& inputs, const Question& question) {
  callee.identity();
  const auto left = time_left_.find(&callee);
  if (left != time_left_.end()) callee.set_budget(cell_.timeout());
  const Seconds before = callee.spent();
  Answer answer = callee.ask(inputs, question);
  last_call_ = callee.spent() - before;
  if (left != time_left_.end()) left->second -= last_call_;
  return answer;
}

void Sides::replace_op() {
  spent_before_ += op_->spent();
  op_->retire();
  blame(Culprit::reference);
  op_ = start_op();
}

std::unique_ptr<Callee> Sides::start_op() const {
  return std::make_unique<Callee>(cell_, casting_, Role::op, framework_, conditions_.fresh, true);
}

}  // namespace fleet
