#pragma once

#include "shared/protocol/runs.hpp"
#include "shared/timing_files/timing_file.hpp"

namespace fleet {

struct OfflineReport {
  /// Failed if one is slower. Otherwise incomplete if the head lacks a time, one looks slower, samples are too few,
  /// or nothing could be compared.
  RunStatus status = RunStatus::passed;
  std::string reason;
  std::vector<BenchmarkResult> benchmarks;
  /// How many were left out, since the head's files only repeat the base's measurement of them.
  std::size_t carried_along = 0;
};

/// Each side is what all of its files hold; benchmarks of one name pool their processes. `min_effect` overrides any
/// that the files give.
OfflineReport compare_offline(const std::vector<FiledBenchmark>& base, const std::vector<FiledBenchmark>& head,
                              std::optional<double> min_effect);

}  // namespace fleet
