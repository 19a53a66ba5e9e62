#pragma once

#include "shared/config/config.hpp"
#include "shared/plan/dependencies.hpp"

namespace fleet {

/// The files that hold an op's callables, scripts and kernels.
PathSet find_entry_files(const Config& config, const Subject& subject, const Dependencies& sources);

/// Those, what its flags, variables and commands name, and a suite's tests. What these files use is not among them.
PathSet find_own_files(const Config& config, const Subject& subject, const Dependencies& sources);

}  // namespace fleet
