#pragma once

#include "cli/commands/commit_search.hpp"

namespace fleet {

/// Finds the commit at which a test or an op went red, and returns the exit code. `at_bad` spares it a run of the bad
/// commit, with the selection of `args`.
int bisect_failure(CommitSearch& search, const BisectArgs& args, std::optional<RunReport> at_bad = std::nullopt);

}  // namespace fleet
