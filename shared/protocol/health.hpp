#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "shared/base/json_fwd.hpp"

namespace fleet {

/// A warning narrows what can be done. A problem keeps runs from working.
enum class Health : std::uint8_t { ok, warning, problem };
constexpr auto enum_names(Health /*tag*/) {
  return std::array{"ok", "warning", "problem"};
}

/// One line of what `fleetctl doctor` says.
struct HealthCheck {
  std::string name;
  Health status = Health::ok;
  std::string detail;
  FLEET_MEMBERS(name, status, detail);
};

using HealthChecks = std::vector<HealthCheck>;

}  // namespace fleet
