#pragma once

#include "cli/commands/commit_search.hpp"

namespace fleet {

bool has_slowdown(const RunReport& run);
/// Finds the commit behind the worst slowdown of `whole`, a run of the bad commit against the good one. Returns the
/// exit code.
int bisect_slowdown(CommitSearch& search, const RunReport& whole);

}  // namespace fleet
