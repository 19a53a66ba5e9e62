#pragma once

#include "coordinator/store/locked_run.hpp"

namespace fleet {

/// How long a verdict may stand in for a later one.
constexpr int kDaysOfReuse = 14;

/// A run as an agent that works for it may know it.
struct HeldRun {
  std::int64_t id = 0;
  std::string realm;
  bool trusted = false;
  std::string line;
  /// A snapshot; may be empty.
  std::string base;
};

/// Throws a 403 unless an agent with that credential holds a shard of it.
HeldRun require_held_run(Transaction& transaction, std::int64_t run, const std::string& credential);

struct PrecedentQuestion {
  std::string setup;
  std::string op;
  DType dtype = DType::float32;
  std::string arch;
  FLEET_MEMBERS(setup, op, dtype, arch);
};

Precedents find_precedents(Transaction& transaction, const HeldRun& run, const PrecedentQuestion& question);
/// Throws a 403 unless `from` is the snapshot of a precedent that the run may have.
Differences find_differences(Transaction& transaction, const HeldRun& run, const std::string& from,
                             const std::string& to);

/// Keeps what a trusted attempt leaves for later runs.
void store_legacy(Transaction& transaction, const OpenAttempt& attempt, const AttemptReport& report);
/// Keeps what has failed in a trusted attempt, once its tests are stored.
void store_setbacks(Transaction& transaction, const OpenAttempt& attempt, const CellResult& result);

}  // namespace fleet
