#pragma once

#include <optional>
#include <span>

#include "shared/perf/benchmark.hpp"
#include "shared/stats/two_samples.hpp"

namespace fleet {

// The process is the unit: each gives one number, its median. docs/performance.md explains the method.

/// Fewer say too little about how processes differ.
constexpr std::size_t kFewestProcesses = 3;
/// The chance that the truth lies beyond one end of a reported interval.
constexpr double kIntervalTail = 0.025;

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

/// Call it after each pair of processes, with the medians so far. Nothing means that another pair is wanted.
std::optional<Decision> decide_sequentially(std::span<const double> base, std::span<const double> head, Stakes stakes);

/// For samples whose number was fixed beforehand. Each side needs a process, and each process a sample.
Decision decide_once(const Processes& base, const Processes& head, Stakes stakes);

}  // namespace fleet
