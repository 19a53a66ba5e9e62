#pragma once

#include <string_view>

#include "shared/base/process.hpp"

// Failures of a build that are the machine's, and say nothing of the code.

namespace fleet {

/// Throws a BuildFailure of the machine if a build that failed, or a compiler under it, got SIGKILL, as when memory
/// runs out, or if it is PyTorch's and lacks one of its tools.
void refuse_obstructed_build(const ExitStatus& status, std::string_view output);

/// The same for a build that PyTorch or Triton makes as code runs, by the exception and what was printed. Nothing if
/// they tell of no such build, or if the code may be at fault.
std::optional<std::string> find_obstacle_to_jit(std::string_view exception, std::string_view printed);

}  // namespace fleet
