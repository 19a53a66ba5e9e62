#pragma once

#include "coordinator/store/locked_run.hpp"

namespace fleet {

/// For a run whose cells have all ended, stores the tests that none of them ran and the test files that none collected.
void record_untested(Transaction& transaction, const LockedRun& run);

}  // namespace fleet
