#pragma once

#include "agent/workspace/environment.hpp"

namespace fleet {

/// The variables that send C and C++ compilers, and CMake's nvcc and hipcc, through ccache. Empty if there is none.
/// `root` is the workspace's, which differs from snapshot to snapshot and so must not count.
Variables ccache_variables(const Environment& environment, const fs::path& root);

}  // namespace fleet
