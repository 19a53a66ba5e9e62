#pragma once

#include "coordinator/db/database.hpp"
#include "shared/protocol/result.hpp"

namespace fleet {

/// Says of each failed test that the base has not settled whether it is new, by the run before on the branch.
void mark_new_failures(Transaction& transaction, std::int64_t run, std::int64_t cell, CellResult& result);

}  // namespace fleet
