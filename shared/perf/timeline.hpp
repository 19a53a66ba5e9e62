#pragma once

#include "shared/perf/benchmark.hpp"
#include "shared/tensor/dtype.hpp"

namespace fleet {

/// One commit's time.
struct HistoryPoint {
  std::string commit;
  /// The latest run that timed it.
  std::int64_t run = 0;
  double median = 0;
  /// The card of that run.
  std::string uuid;
  FLEET_MEMBERS(commit, run, median, uuid);
};

/// A sudden change, made by a commit after `previous_commit` and no later than `commit`.
struct ChangePoint {
  std::string commit;
  std::string previous_commit;
  double change = 0;
  /// No card was used on both sides of it, so the card may be the cause.
  bool card_changed = false;
  FLEET_MEMBERS(commit, previous_commit, change, card_changed);
};

/// The commits that were timed under one driver, toolchain and definition. Nothing is compared across segments.
struct Segment {
  /// How it differs from the one before.
  Strings differences;
  std::string driver;
  Variables versions;
  std::vector<HistoryPoint> points;
  std::vector<ChangePoint> changes;
  /// The change over the whole segment that its change points do not account for.
  std::optional<double> creep;
  FLEET_MEMBERS(differences, driver, versions, points, changes, creep);
};

struct Series {
  std::string op;
  DType dtype = DType::float32;
  std::string benchmark;
  /// The card's model, as its driver names it.
  std::string product;
  std::string branch;
  std::vector<Segment> segments;
  FLEET_MEMBERS(op, dtype, benchmark, product, branch, segments);
};

/// A name for one run's snapshot.
struct Baseline {
  std::string project;
  std::string name;
  std::int64_t run = 0;
  std::string commit;
  std::string pinned_by;
  std::string pinned_at;
  FLEET_MEMBERS(project, name, run, commit, pinned_by, pinned_at);
};

struct PinRequest {
  std::string name;
  std::int64_t run = 0;
  /// Moves a name that is pinned to another run.
  bool replace = false;
  FLEET_MEMBERS(name, run, replace);
};

}  // namespace fleet
