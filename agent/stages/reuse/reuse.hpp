#pragma once

#include "agent/stages/reuse/comparison.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// One attempt's dealings with earlier and later runs. Calls throw only Stopped.
class Reuse {
 public:
  /// The cell is built, and has run nothing yet.
  Reuse(const Shard& shard, const CellAssignment& assignment, const Cell& cell, const Workshop& workshop);

  bool is_on() const { return is_possible_ && shard_.settings.reuse == ReuseMode::on; }
  bool is_audited() const { return is_possible_ && shard_.settings.reuse == ReuseMode::audit; }

  /// What holds of earlier cells, the latest first.
  const std::vector<Holding>& look_back();
  /// After that.
  bool order_matters() const { return precedents_.order_matters; }
  /// The result of an earlier cell that was one unit, marked as reused.
  std::optional<CellResult> find_whole();

  /// For later runs. Nothing if they may not go by this one.
  std::optional<Footprint> record(std::vector<ReuseUnit> units, bool was_seen, bool has_collected) const;

 private:
  const Shard& shard_;
  const Cell& cell_;
  const Workshop& workshop_;
  bool is_possible_;
  std::string setup_;
  double began_at_;
  Precedents precedents_;
  std::optional<std::vector<Holding>> holdings_;
};

/// Says so in a result of a run that reuses nothing.
void note_misses(int count, CellResult& result);

}  // namespace fleet
