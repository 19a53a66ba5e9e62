#pragma once

#include <functional>

#include "agent/trial/callee.hpp"
#include "shared/judge/judge.hpp"

namespace fleet {

/// Calls the op on one case. It is told whether to weigh the process's memory afterwards.
using CallAgain = std::function<Answer(bool)>;

/// What the op's process held after a call, and how much more that was than before it, in bytes.
struct Weight {
  std::int64_t held = 0;
  std::int64_t growth = 0;
  Seconds call_time{0};
};

Weight weigh_after(const Weight& before, const Answer& answer);

/// Watches a batch of cases for growth that may come from a leak in only some cases, or in only some calls.
class BatchWeights {
 public:
  bool wants_weight(bool ends_batch) const { return ends_batch || !before_; }
  void add(const Answer& answer);
  /// Whether a second round of its cases is called for, and is cheap. The next batch begins with this.
  bool finish();

 private:
  std::optional<std::int64_t> before_;
  std::optional<std::int64_t> latest_;
  Seconds spent_{0};
};

/// Calls the op until its memory stops growing, or has grown for longer than a cache would fill. Returns nothing if it
/// stops, and `not_tested` if the calls take more than `timeout` before either. Unless `may_be_rare`, it makes no call
/// where the last one has left nothing.
std::optional<Judgement> check_for_leak(const Weight& last, bool may_be_rare, Seconds timeout, const CallAgain& call);

}  // namespace fleet
