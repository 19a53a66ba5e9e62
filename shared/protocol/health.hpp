#pragma once

#include <string>
#include <vector>

#include "shared/base/json_fwd.hpp"

namespace fleet {

/// A warning narrows what can be done. A problem keeps runs from working.
FLEET_ENUM(Health, ok, warning, problem);

/// One line of what `fleetctl doctor` says.
struct HealthCheck {
  std::string name;
  Health status = Health::ok;
  std::string detail;
  FLEET_MEMBERS(name, status, detail);
};

using HealthChecks = std::vector<HealthCheck>;

}  // namespace fleet
