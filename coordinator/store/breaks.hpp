#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shared/judge/status.hpp"

// Since which commit something has failed. The grid of ops and each cell's report ask here.

namespace fleet {

/// What one run made of an op, or of a cell.
struct RunVerdict {
  /// How many tested commits are newer than its own.
  std::size_t commit = 0;
  std::int64_t run = 0;
  std::optional<std::int64_t> rerun_of;
  /// Empty unless the run left out some of the op's cells or cases.
  std::string narrowing;
  CellStatus status = CellStatus::queued;
};

struct CommitVerdict {
  std::size_t commit = 0;
  /// The run that decided it.
  std::int64_t run = 0;
  CellStatus status = CellStatus::queued;
  /// It fails, and the last answer before it was a pass.
  bool is_break = false;
};

struct RedSpell {
  CommitVerdict first;
  /// Unset if no pass is known.
  std::optional<CommitVerdict> last_pass;
};

/// One for each commit that has a run, the newest first.
std::vector<CommitVerdict> judge_commits(std::vector<RunVerdict> runs);
/// Unset unless the latest answer is a failure.
std::optional<RedSpell> find_red_spell(const std::vector<CommitVerdict>& commits);

}  // namespace fleet
