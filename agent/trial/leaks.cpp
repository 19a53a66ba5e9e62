#include "agent/trial/leaks.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fleet {
namespace {

/// In bytes for each call.
constexpr std::int64_t kLeastLeak = 200;
/// Growth over a cell's earlier cases that may come from a leak in only some calls.
constexpr std::int64_t kLeastRareLeak = std::int64_t{64} << 10U;
/// Most such growth is harmless, so ruling a leak out must be cheap.
constexpr Seconds kTimeForRareLeak{0.5};

/// In calls from one weighing to the next.
constexpr std::int64_t kShortestStretch = 8;
constexpr std::int64_t kStretchForRareLeak = 32;
constexpr std::int64_t kLongestStretch = 128;

/// A cache of recent results is taken to keep no more entries than this,
constexpr std::int64_t kLargestCache = 1024;
/// and no more bytes than this, unless its entries are few.
constexpr std::int64_t kLargestCacheBytes = std::int64_t{1} << 30U;
constexpr std::int64_t kFewEntries = 48;

bool suggests_rare_leak(std::int64_t growth, Seconds call_time) {
  return growth >= kLeastRareLeak && call_time <= kTimeForRareLeak / kStretchForRareLeak;
}

/// 0 if nothing suggests a leak.
std::int64_t choose_first_stretch(const Weights& weights) {
  if (suggests_rare_leak(weights.now - weights.after_first_case, weights.call_time)) return kStretchForRareLeak;
  return weights.now - weights.before_last_call >= kLeastLeak ? kShortestStretch : 0;
}

}  // namespace

void MemoryRecord::add(const Answer& answer) {
  if (answer.refusal) return;
  quickest_call_ = std::min(quickest_call_, answer.time);
  if (!first_) first_ = answer.held_bytes;
  latest_ = answer.held_bytes.value_or(latest_);
}

bool MemoryRecord::wants_another_check() const {
  return checked_ && suggests_rare_leak(latest_ - *checked_, quickest_call_);
}

std::optional<Judgement> check_for_leak(const Weights& weights, Seconds timeout, const CallAgain& call) {
  std::int64_t calls = 0;
  std::int64_t grown = 0;
  Seconds spent{0};
  for (auto stretch = choose_first_stretch(weights); stretch > 0; stretch = std::min(2 * stretch, kLongestStretch)) {
    const std::int64_t before = grown;
    const bool could_be_cache = calls < kLargestCache;
    std::int64_t made = 0;
    for (bool is_last = false; !is_last;) {
      is_last = ++made == stretch || (spent > timeout && made >= kShortestStretch);
      const Answer answer = call(is_last);
      spent += answer.time;
      if (is_last) grown = answer.held_bytes.value_or(0) - weights.now;
    }
    if (grown - before < made * kLeastLeak) break;
    calls += made;
    const Finding leak{.kind = FindingKind::leak,
                       .count = static_cast<std::size_t>(grown / calls),
                       .total = static_cast<std::size_t>(calls)};
    if (!could_be_cache || (calls > kFewEntries && grown > kLargestCacheBytes)) return failed_with(leak);
    if (spent > timeout) {
      return Judgement{.status = CellStatus::not_tested,
                       .obstacle = fmt::format("its memory grew by about {} bytes a call, and test_timeout = {:g} s "
                                               "allowed only {} calls, too few to tell a leak from a cache that fills",
                                               leak.count, timeout.count(), calls)};
    }
  }
  return std::nullopt;
}

}  // namespace fleet
