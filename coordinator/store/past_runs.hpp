#pragma once

#include <map>
#include <vector>

#include "coordinator/db/database.hpp"
#include "coordinator/store/breaks.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

/// The runs that lead up to one, and what they made of its cells.
class PastRuns {
 public:
  /// `past` is what find_past_runs() gave for the run.
  PastRuns(Transaction& transaction, std::int64_t run, const std::string& past);

  /// The newest first.
  std::vector<PastResult> list_results(std::int64_t cell, std::size_t most) const;
  /// By cell, for those that are red there.
  std::map<std::int64_t, RedSince> find_red_since(const std::vector<std::int64_t>& cells) const;

 private:
  struct Run {
    /// These two lack only what differs from cell to cell.
    RunVerdict verdict;
    PastResult result;
  };
  struct Result : PastResult {
    bool fails_at_base = false;
  };
  /// By cell.
  using Results = std::map<std::int64_t, std::vector<Result>>;

  /// Adds what these runs made of each cell that `results` has.
  void read(const std::vector<std::int64_t>& runs, Results& results, bool only_telling) const;
  std::vector<CommitVerdict> judge(const std::vector<Result>& results) const;
  std::optional<RedSince> red_since(const std::vector<Result>& results) const;

  Transaction& transaction_;
  std::int64_t run_;
  /// The newest first.
  std::vector<std::int64_t> order_;
  std::map<std::int64_t, Run> runs_;
  std::size_t commits_ = 0;
};

}  // namespace fleet
