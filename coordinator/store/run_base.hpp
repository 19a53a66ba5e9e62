#pragma once

#include "coordinator/db/database.hpp"
#include "shared/plan/plan.hpp"

namespace fleet {

/// Both are unset for a run without a base.
struct RunBase {
  std::optional<BaseChoice> choice;
  std::optional<BaseCode> code;
};

/// Finds what a run asks to be compared with, and adds to the plan's notices what will not be compared. A base whose
/// config is faulty is no error, since the run may be its repair.
RunBase resolve_base(Transaction& transaction, const RunRequest& request, Config& config, Plan& plan);

}  // namespace fleet
