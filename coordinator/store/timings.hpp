#pragma once

#include "coordinator/db/database.hpp"
#include "shared/perf/history.hpp"

namespace fleet {

/// Throws InputError for recordings that no honest agent sends.
void validate(const std::vector<Recording>& recordings);
void store_recordings(Transaction& transaction, std::int64_t cell, const std::vector<Recording>& recordings);
/// One side's raw samples, in the form that `fleetctl compare` reads.
Json load_timings(Transaction& transaction, std::int64_t run, Side side, std::optional<std::int64_t> cell);

struct HistoryFilter {
  std::string project;
  std::optional<std::string> repository;
  std::optional<std::string> branch;
  std::optional<std::string> op;
  std::optional<std::string> dtype;
  std::optional<std::string> benchmark;
  /// The most runs of each series.
  std::int64_t limit = 0;
  /// How many of its latest runs are left out.
  std::int64_t skip = 0;
};

/// A series whose segments are yet to be found.
struct ObservedSeries {
  Series series;
  std::vector<Observation> observations;
  /// That of its latest run.
  double min_effect = kDefaultMinEffect;
};

std::vector<ObservedSeries> load_history(Transaction& transaction, const HistoryFilter& filter);

}  // namespace fleet
