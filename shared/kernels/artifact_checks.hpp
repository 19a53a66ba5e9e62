#pragma once

#include "shared/kernels/build.hpp"

namespace fleet {

/// Failed for a violation, else not tested if the compiler does not tell what a check needs, else passed.
CellResult check_artifact(const BuiltKernel& built);

}  // namespace fleet
