#pragma once

#include "coordinator/db/database.hpp"
#include "shared/protocol/result.hpp"

namespace fleet {

struct Regression {
  std::string op;
  std::string dtype;
  std::string arch;
  /// Unset for a loss of accuracy.
  std::optional<std::string> benchmark;
  /// The benchmark's change, or the worst error.
  std::optional<double> size;
  bool operator==(const Regression&) const = default;
  FLEET_MEMBERS(op, dtype, arch, benchmark, size);
};

using Regressions = std::vector<Regression>;

/// Somebody has seen these, and said that they are meant.
struct Acceptance {
  /// Empty if nobody has.
  std::string by;
  Regressions regressions;
};

Regressions regressions_of(Transaction& transaction, std::int64_t run);
/// Adds those that `known` lacks.
void add_regressions(Regressions& known, const Regressions& more);
/// Throws HttpError if the run has a regression that it lacked at the revision which its caller has seen.
void require_seen(Transaction& transaction, std::int64_t run, std::optional<std::int64_t> revision);
/// Whether each of a cell's regressions is one of those accepted for that cell, and not clearly worse, and nothing
/// else is amiss.
bool are_accepted(const CellResult& result, const Regressions& accepted);

}  // namespace fleet
