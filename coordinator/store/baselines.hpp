#pragma once

#include "coordinator/db/database.hpp"
#include "shared/perf/timeline.hpp"

namespace fleet {

/// Of one project, or of all.
std::vector<Baseline> list_baselines(Transaction& transaction, const std::optional<std::string>& project);
/// Throws a 404 that offers the nearest name.
Baseline find_baseline(Transaction& transaction, const std::string& project, const std::string& name);
Baseline pin_baseline(Transaction& transaction, const PinRequest& request, const std::string& pinned_by);
void delete_baseline(Transaction& transaction, const std::string& project, const std::string& name);

}  // namespace fleet
