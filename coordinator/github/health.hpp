#pragma once

#include "coordinator/db/database.hpp"
#include "coordinator/github/settings.hpp"
#include "shared/protocol/health.hpp"

namespace fleet::github {

/// Asks GitHub whether the App or the token can do all that is needed, and says what is stuck. It writes nothing.
HealthChecks check_health(const Settings& settings, Database& database);

}  // namespace fleet::github
