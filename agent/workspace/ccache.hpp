#pragma once

#include "agent/workspace/environment.hpp"

namespace fleet {

/// ccache exits with 255, and without a word, if the compiler is killed. So it runs the compiler through this script,
/// whose shell tells of that. It stands in the runner's folder.
inline constexpr const char* kCompilerWrapperName = "run-compiler.sh";
inline constexpr const char* kCompilerWrapper = "\"$@\"\nexit $?\n";

/// The variables that send C and C++ compilers, and CMake's nvcc and hipcc, through ccache. Empty if there is none.
/// `root` is the workspace's, which differs from snapshot to snapshot and so must not count.
Variables ccache_variables(const Environment& environment, const fs::path& root, const fs::path& runner_folder);

}  // namespace fleet
