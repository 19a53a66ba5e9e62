#pragma once

#include "coordinator/db/database.hpp"
#include "shared/base/json_fwd.hpp"
#include "shared/protocol/runs.hpp"

// Whether a failure is new, and since when it has been there. Every answer rests on the same earlier runs.

namespace fleet {

/// How many of those runs a history shows.
constexpr int kRunsShown = 40;

/// The ids of the runs that lead up to one, the newest first, as an array for a statement.
std::string find_past_runs(Transaction& transaction, std::int64_t run);

/// Says of each failed test that the base has not settled whether it is new, by the latest run that had an answer.
void mark_new_failures(Transaction& transaction, std::int64_t run, std::int64_t cell, CellResult& result);

/// Gives each failed one of these cells its `age` and `since`.
void date_failures(Transaction& transaction, std::int64_t run, std::vector<CellReport>& cells);

/// By the id of each failed cell that changed after that revision: its `age`, `new_tests` and `failed_tests`.
Json load_ages(Transaction& transaction, std::int64_t run, std::int64_t after);

/// The `history` and `since` of `cell` in views.schema.json.
Json load_cell_history(Transaction& transaction, std::int64_t run, std::int64_t cell);

}  // namespace fleet
