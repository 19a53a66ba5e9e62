#include "shared/config/checks.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(ToleranceSpec, dtype, atol, rtol);
FLEET_DEFINE_JSON(Invariants, non_negative, shape_preserved, no_nan, no_inf);
FLEET_DEFINE_JSON(Region, actual, expected);
FLEET_DEFINE_JSON(OutputChecks, name, rtol, atol, equal_nan, encodes_bfloat16, regions);
FLEET_DEFINE_JSON(Checks, preset, tolerances, precision, check_nan, check_inf, invariants, output_dtype, outputs,
                  deterministic, k_dim, baseline_2x, preset_overrides);
FLEET_DEFINE_JSON(ExpectedFailure, archs, dtypes, reason);

}  // namespace fleet
