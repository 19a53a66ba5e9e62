#pragma once

#include "shared/kernels/build.hpp"

namespace fleet {

struct CheckOutcome {
  Strings violations;
  /// Checks that cannot be made, because the compiler does not tell.
  Strings unknowns;
};

CheckOutcome check_artifact(const BuiltKernel& built);

}  // namespace fleet
