#pragma once

#include "coordinator/db/database.hpp"
#include "shared/protocol/runs.hpp"

// A race can pass a hundred times after it has failed once, and the code is no less wrong for that.

namespace fleet {

void record_wrong_result(Transaction& transaction, std::int64_t cell, const CellResult& result);
/// Where the cell's cases have passed, but the same code has been wrong on a sound card of this arch, gives it that
/// failure.
void recall_wrong_result(Transaction& transaction, std::int64_t cell, const Whereabouts& where, CellResult& result);

}  // namespace fleet
