#pragma once

#include "agent/trial/blame.hpp"
#include "agent/trial/callee.hpp"

namespace fleet {

struct Conditions {
  /// In runners that have served no other op.
  bool fresh = false;
  /// With the device to itself.
  bool alone = false;

  bool operator==(const Conditions&) const = default;
};

/// A trial's op and reference: which of them a fault would fall on, and what time each has left.
class Sides {
 public:
  Sides(const Cell& cell, const Casting& casting, Framework framework, Conditions conditions);

  Callee& op() const { return *op_; }
  Callee& reference() { return reference_; }

  /// Says whose fault any fault from here on is, and returns that one.
  Callee& blame(Culprit culprit);
  Culprit culprit() const { return culprit_; }
  Callee& blamed() { return is_under_test(culprit_) ? op() : reference_; }

  /// Keeps the whole device from here on, unless the trial is alone already.
  void claim_device();
  /// Runs `work` in a slot. In a trial that is alone, the caller holds them all.
  void on_device(const std::function<void()>& work);
  /// Whether another cell had a slot when the latest fault came.
  bool was_device_shared() const { return was_device_shared_; }

  /// Each of the two has had its test_timeout for what was asked of it, and gets as much for the rest.
  void begin_variations();
  bool has_time(const Callee& callee) const;
  /// A variation's call has a whole timeout, so that only a hang fails the op.
  Answer ask(Callee& callee, const CaseInputs& inputs, const Question& question);
  Seconds last_call() const { return last_call_; }

  /// Goes on with the op in another process.
  void replace_op();
  Seconds spent() const { return spent_before_ + op_->spent() + reference_.spent(); }

 private:
  std::unique_ptr<Callee> start_op() const;

  const Cell& cell_;
  const Casting& casting_;
  Framework framework_;
  Conditions conditions_;
  std::optional<SlotGate::Hold> whole_device_;
  std::unique_ptr<Callee> op_;
  Callee reference_;
  Culprit culprit_ = Culprit::reference;
  bool was_device_shared_ = false;
  /// For the variations; empty before them.
  std::map<const Callee*, Seconds> time_left_;
  Seconds last_call_{0};
  Seconds spent_before_{0};
};

}  // namespace fleet
