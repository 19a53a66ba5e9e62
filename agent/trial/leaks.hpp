#pragma once

#include <functional>

#include "agent/trial/callee.hpp"
#include "shared/judge/judge.hpp"

namespace fleet {

/// Calls the op on one case. It is told whether to weigh the process's memory afterwards.
using CallAgain = std::function<Answer(bool)>;

/// The bytes that the op's process held.
struct Weights {
  std::int64_t after_first_case = 0;
  std::int64_t before_last_call = 0;
  std::int64_t now = 0;
  /// What the last call took.
  Seconds call_time{0};
};

/// What the op's process holds as a trial goes on.
class MemoryRecord {
 public:
  bool wants_weight(bool ends_batch) const { return ends_batch || !first_; }
  void add(const Answer& answer);
  /// Nothing where memory cannot be weighed.
  std::optional<std::int64_t> first() const { return first_; }
  /// A case's repeats are being checked for a leak.
  void mark_check() { checked_ = latest_; }
  /// Whether the cases since that check suggest a leak in only some calls.
  bool wants_another_check() const;

 private:
  std::optional<std::int64_t> first_;
  std::optional<std::int64_t> checked_;
  std::int64_t latest_ = 0;
  Seconds quickest_call_ = Seconds::max();
};

/// If the memory has grown, calls the op until that stops, or has gone on for longer than a cache would fill. Returns
/// nothing if it stops, and `not_tested` if the calls take more than `timeout` before either.
std::optional<Judgement> check_for_leak(const Weights& weights, Seconds timeout, const CallAgain& call);

}  // namespace fleet
