#pragma once

#include "coordinator/db/database.hpp"
#include "shared/daemon/logging.hpp"
#include "shared/daemon/metrics.hpp"

namespace fleet {

/// What this process has counted.
Metrics& counters();

void count_on_commit(Transaction& transaction, const char* name, double value, const Labels& labels = {});
void log_on_commit(Transaction& transaction, LogIds ids, const std::string& message);

}  // namespace fleet
