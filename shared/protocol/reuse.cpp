#include "shared/protocol/reuse.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(Footprint);
FLEET_DEFINE_JSON(Precedents);
FLEET_DEFINE_JSON(Differences);
FLEET_DEFINE_JSON(CompiledStock);

}  // namespace fleet
