#pragma once

#include "coordinator/db/database.hpp"
#include "coordinator/schedule/fleet.hpp"
#include "shared/protocol/agent.hpp"

// What a suite's earlier runs say of this one.

namespace fleet {

/// How many parts of one run could be under way at once.
int count_slots(Transaction& transaction, const std::string& pool, const Demand& demand,
                std::optional<int> parallel_jobs);

/// Says of each suite in the shard whether it is to run whole.
void direct_suites(Transaction& transaction, Shard& shard);

/// Whether some of that state was not left when the suite's files last ran together.
bool is_new_state(Transaction& transaction, std::int64_t cell, const std::string& arch, const LeftState& state);

/// Whether the suite's base has tests, and no run has shown which of them it runs on that arch.
bool needs_count_of_base(Transaction& transaction, std::int64_t cell, const std::string& arch);

/// Holds a whole cell's result, whose tests are stored, against its base's or its last run's, and records it for later
/// runs.
void weigh_coverage(Transaction& transaction, std::int64_t cell, const std::string& arch, CellResult& result);

}  // namespace fleet
