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
  /// The cell of that run.
  std::int64_t cell = 0;
  /// In seconds since 1970.
  std::int64_t committed_at = 0;
  /// How many of the series' commits came before it, in any segment.
  std::size_t place = 0;
  FLEET_MEMBERS(commit, run, median, uuid, cell, committed_at, place);
};

/// A sudden change, made by a commit after `previous_commit` and no later than `commit`.
struct ChangePoint {
  std::string commit;
  std::string previous_commit;
  double change = 0;
  /// No card was used on both sides of it, so the card may be the cause.
  bool card_changed = false;
  /// How many timed commits may have made it. They are several where they were timed under other setups.
  std::size_t suspects = 1;
  FLEET_MEMBERS(commit, previous_commit, change, card_changed, suspects);
};

/// A stretch of commits that were timed under one setup: a driver, toolchain, timer and definition. Times under two
/// setups are never compared.
struct Segment {
  /// How it differs from the one that was in use before.
  Strings differences;
  std::string driver;
  Variables versions;
  std::vector<HistoryPoint> points;
  std::vector<ChangePoint> changes;
  /// The change under its setup that change points do not account for. Only a setup's last segment has it.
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
  /// In the order of their first commits. They overlap where machines with different setups take turns.
  std::vector<Segment> segments;
  /// The time of its last commit.
  double latest = 0;
  /// There are runs before these.
  bool has_earlier = false;
  FLEET_MEMBERS(op, dtype, benchmark, product, branch, segments, latest, has_earlier);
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
