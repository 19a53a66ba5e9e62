#include "agent/trial/leaks.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fleet {
namespace {

/// In bytes for each call.
constexpr std::int64_t kLeastLeak = 200;
/// In bytes for a batch. Most such growth is harmless, so ruling a leak out must be cheap.
constexpr std::int64_t kLeastRareLeak = std::int64_t{16} << 10U;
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

class Chase {
 public:
  Chase(std::int64_t held, Seconds timeout, const CallAgain& call)
      : start_(held), held_(held), timeout_(timeout), call_(call) {}

  std::optional<Judgement> run(std::int64_t stretch) {
    if (!grows(stretch)) return std::nullopt;
    const std::int64_t calls_to_fill = kLargestCache * count_calls_per_entry(stretch);
    while (true) {
      const bool could_be_cache = calls_ < calls_to_fill;
      stretch = std::min(2 * stretch, kLongestStretch);
      if (!grows(stretch)) return std::nullopt;
      const Finding leak{.kind = FindingKind::leak,
                         .count = static_cast<std::size_t>((held_ - start_) / calls_),
                         .total = static_cast<std::size_t>(calls_)};
      if (!could_be_cache || (calls_ > kFewEntries && held_ - start_ > kLargestCacheBytes)) return failed_with(leak);
      if (spent_ > timeout_) return undecided(leak);
    }
  }

 private:
  void call(bool weighs) {
    const Answer answer = call_(weighs);
    ++calls_;
    spent_ += answer.time;
    if (weighs) held_ = answer.held_bytes.value_or(0);
  }

  bool grows(std::int64_t stretch) {
    const std::int64_t before = held_;
    std::int64_t made = 0;
    for (bool is_last = false; !is_last;) {
      ++made;
      is_last = made == stretch || (spent_ > timeout_ && made >= kShortestStretch);
      call(is_last);
    }
    return held_ - before >= made * kLeastLeak;
  }

  /// A cache that only some calls add to takes so much longer to fill.
  std::int64_t count_calls_per_entry(std::int64_t stretch) {
    const std::int64_t least_entry = (held_ - start_) / calls_ / 2;
    std::int64_t entries = 0;
    for (std::int64_t i = 0; i < stretch; ++i) {
      const std::int64_t before = held_;
      call(true);
      entries += held_ - before >= least_entry ? 1 : 0;
    }
    return 2 * entries > stretch ? 1 : stretch / std::max(entries - 1, std::int64_t{1});
  }

  Judgement undecided(const Finding& leak) const {
    return {.status = CellStatus::not_tested,
            .obstacle = fmt::format("its memory grew by about {} bytes a call, and test_timeout = {:g} s allowed only "
                                    "{} calls, too few to tell a leak from a cache that fills",
                                    leak.count, timeout_.count(), leak.total)};
  }

  std::int64_t start_;
  std::int64_t held_;
  Seconds timeout_;
  const CallAgain& call_;
  std::int64_t calls_ = 0;
  Seconds spent_{0};
};

}  // namespace

void BatchWeights::add(const Answer& answer) {
  // A process's first call may compile, and keeps what it loads.
  if (before_) spent_ += answer.time;
  if (answer.held_bytes) (before_ ? latest_ : before_) = answer.held_bytes;
}

bool BatchWeights::finish() {
  const bool is_suspect = before_ && latest_ && *latest_ - *before_ >= kLeastRareLeak && spent_ <= kTimeForRareLeak;
  if (latest_) before_ = std::exchange(latest_, std::nullopt);
  spent_ = {};
  return is_suspect;
}

Weight weigh_after(const Weight& before, const Answer& answer) {
  const std::int64_t held = answer.held_bytes.value_or(0);
  return {held, held - before.held, answer.time};
}

std::optional<Judgement> check_for_leak(const Weight& last, bool may_be_rare, Seconds timeout, const CallAgain& call) {
  const bool seeks_rare = may_be_rare && last.call_time * kStretchForRareLeak <= kTimeForRareLeak;
  if (!seeks_rare && last.growth < kLeastLeak) return std::nullopt;
  return Chase(last.held, timeout, call).run(seeks_rare ? kStretchForRareLeak : kShortestStretch);
}

}  // namespace fleet
