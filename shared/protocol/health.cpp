#include "shared/protocol/health.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(HealthCheck, name, status, detail);

}  // namespace fleet
