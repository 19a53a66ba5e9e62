#pragma once

#include <string>
#include <vector>

#include "shared/protocol/runs.hpp"

namespace fleet {

struct Verdict {
  RunStatus status = RunStatus::passed;
  std::string reason;
};

/// Whether this cell alone keeps its run from passing.
bool blocks(const CellReport& cell);

/// Cells of one op that a verdict cannot tell apart.
struct CellGroup {
  std::string op;
  CellStatus status = CellStatus::queued;
  bool optional = false;
  bool is_excused = false;
  bool regressed = false;
  std::size_t cells = 1;
};

/// Failed if a required cell failed. Otherwise incomplete if one has no answer, or an op ran nowhere.
Verdict decide_verdict(const std::vector<CellReport>& cells);
Verdict decide_verdict_of_groups(const std::vector<CellGroup>& groups);

}  // namespace fleet
