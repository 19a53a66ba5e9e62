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

/// Failed if a required cell failed. Otherwise incomplete if one has no answer, or an op ran nowhere.
Verdict decide_verdict(const std::vector<CellReport>& cells);

}  // namespace fleet
