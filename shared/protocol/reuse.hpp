#pragma once

#include "shared/protocol/result.hpp"
#include "shared/protocol/usage.hpp"
#include "shared/spec/suite_spec.hpp"

// What one run leaves for later ones: what its verdicts rest on, and what it has compiled.

namespace fleet {

/// What is reused or run as one: an op, a file of tests, a single test, or with an empty name, a whole cell.
struct ReuseUnit {
  std::string name;
  std::vector<CodeRoot> roots;
  FLEET_MEMBERS(name, roots);
};

/// What the units that passed in one attempt rest on. The first six members are a Usage's.
struct Footprint {
  std::set<std::string> modules;
  std::set<std::string> late_modules;
  std::set<std::string> search_path;
  std::set<CodeRoot> roots;
  std::set<Touch> touches;
  std::set<std::string> outside;
  /// Of those on the machine.
  std::string outside_stamp;
  /// A digest of the config, the environment, the card and its driver.
  std::string setup;
  /// By path, the digests of the files that a build has made.
  Variables built;
  /// Those that tell of the run, as far as it may have read them.
  Variables variables;
  /// These two are for a unit that rests on everything. The time is that machine's, in seconds since 1970.
  std::string machine;
  double began_at = 0;
  /// It is pytest's, whose collection will show whether a changed module can still be imported.
  bool has_collected = false;
  std::vector<ReuseUnit> units;
  FLEET_MEMBERS(modules, late_modules, search_path, roots, touches, outside, outside_stamp, setup, built, variables,
                machine, began_at, has_collected, units);
};
FLEET_DECLARE_JSON(Footprint);

/// An earlier cell of the same setup.
struct Precedent {
  std::int64_t run = 0;
  std::string snapshot;
  /// The snapshot that it was compared with; may be empty.
  std::string base;
  CellResult result;
  std::vector<Footprint> footprints;
  /// The tests that have failed since, or are flaky. An empty name stands for the cell.
  std::set<std::string> barred;
  FLEET_MEMBERS(run, snapshot, base, result, footprints, barred);
};

struct Precedents {
  /// The latest first.
  std::vector<Precedent> cells;
  /// One of the suite's files has been seen to change the outcome of another.
  bool order_matters = false;
  FLEET_MEMBERS(cells, order_matters);
};
FLEET_DECLARE_JSON(Precedents);

/// From a precedent's snapshot to the one in hand.
struct Differences {
  /// With those that were added or removed.
  std::set<std::string> changed;
  std::set<std::string> added;
  std::set<std::string> removed;
  /// What the changed Python files held, in hex.
  Variables old_sources;
  /// Links have changed, or too much has.
  bool is_beyond_telling = false;
  FLEET_MEMBERS(changed, added, removed, old_sources, is_beyond_telling);
};
FLEET_DECLARE_JSON(Differences);

/// The Triton kernels that an op or a file of tests has asked for.
struct CompileRecipe {
  std::string unit;
  /// By path, the digests of the files that they were compiled from.
  Variables sources;
  std::set<std::string> search_path;
  Strings specialisations;
  FLEET_MEMBERS(unit, sources, search_path, specialisations);
};

/// One entry of a compiler's cache.
struct CompiledEntry {
  /// Its path in a job's HOME.
  std::string name;
  std::string digest;
  std::int64_t size = 0;
  FLEET_MEMBERS(name, digest, size);
};

constexpr std::size_t kLargestCompiledEntry = std::size_t{32} << 20U;

/// What a project's agents have compiled for one arch.
struct CompiledStock {
  std::vector<CompiledEntry> entries;
  /// Those of the run that have recipes.
  std::set<std::string> ops;
  FLEET_MEMBERS(entries, ops);
};
FLEET_DECLARE_JSON(CompiledStock);

}  // namespace fleet
