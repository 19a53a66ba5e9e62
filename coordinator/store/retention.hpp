#pragma once

#include <stop_token>

#include "coordinator/db/database.hpp"

namespace fleet {

struct Pruned {
  std::size_t deleted_runs = 0;
  std::size_t thinned_runs = 0;
  std::int64_t bytes = 0;

  std::string describe() const;
};

/// In days. What a baseline, a history or an open pull request needs stays longer.
struct Retention {
  /// Of logs, artifacts, snapshots and git mirrors. Unset: as long as results, or else 30 days.
  std::optional<double> files;
  /// Unset: for ever.
  std::optional<double> results;

  double days_of_files() const;
};

/// Throws Stopped.
Pruned prune(Database& database, const Retention& retention, const std::stop_token& stop);

}  // namespace fleet
