#pragma once

#include <optional>

namespace fleet {

/// fleet-agent is also the small programs that it starts. Runs the one that the first argument names, and returns its
/// exit code; or nothing, if that names none.
std::optional<int> run_helper(int argc, char** argv);

}  // namespace fleet
