#pragma once

#include "shared/config/config.hpp"

namespace fleet {

/// The names of those of the caller's variables that are plainly meant for a job, which will not get them.
Strings find_dropped_variables(const Variables& callers, const Config& config);

}  // namespace fleet
