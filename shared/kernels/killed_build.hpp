#pragma once

#include <string_view>

#include "shared/base/process.hpp"

namespace fleet {

/// Throws a BuildFailure of the machine if a build that failed, or a compiler under it, got SIGKILL. The kernel sends
/// that when memory runs out, which says nothing of the code.
void refuse_killed_build(const ExitStatus& status, std::string_view output);

}  // namespace fleet
