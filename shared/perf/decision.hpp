#pragma once

#include <optional>
#include <span>

#include "shared/perf/benchmark.hpp"
#include "shared/stats/two_samples.hpp"

namespace fleet {

// The process is the unit: each gives one number. docs/performance.md explains the method.

/// Fewer say too little about how processes differ.
constexpr std::size_t kFewestProcesses = 3;
/// The chance that the truth lies beyond one end of a reported interval.
constexpr double kIntervalTail = 0.025;

/// How many times each process of a round gets the device.
constexpr std::size_t kTurns = 8;

/// What is known of how a benchmark's processes differ.
enum class Steadiness : std::uint8_t {
  unknown,
  /// Each chooses its kernels anew, so a few may well be alike and the next one not.
  self_tuning,
  /// The two sides took turns under the card's own clock, so a round's two processes differ by very little.
  paired,
};

/// One process of each side.
struct RoundTimes {
  double base = 0;
  double head = 0;
  /// The variance of the logarithm of their ratio, as far as the round's own turns show it.
  double variance = 0;
  /// These two include the slow calls that the others leave out.
  double whole_base = base;
  double whole_head = head;
};

RoundTimes sum_up_round(const Values& base, const Values& head, Steadiness steadiness);

struct Stakes {
  double min_effect = kDefaultMinEffect;
  /// In the whole report, which share one allowance for false alarms.
  std::size_t benchmarks = 1;
};

struct Decision {
  SpeedVerdict verdict = SpeedVerdict::inconclusive;
  /// The logarithm of the head's time over the base's.
  Estimate change;
  /// It would be `same`, but for a process that was left out.
  bool has_outlier = false;
  /// Set for one that is inconclusive but looks slower: about how many a side would prove it.
  std::optional<std::size_t> processes_needed;
};

/// How many more rounds come before anything can be decided.
std::size_t rounds_to_next_look(std::size_t done);

/// Call it after each round. Nothing means that another is wanted.
std::optional<Decision> decide_sequentially(std::span<const RoundTimes> rounds, Steadiness steadiness, Stakes stakes);

/// For samples whose number was fixed beforehand. Each side needs a process, and each process a sample.
Decision decide_once(const Processes& base, const Processes& head, Stakes stakes);

}  // namespace fleet
