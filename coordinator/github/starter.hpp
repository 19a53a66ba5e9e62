#pragma once

#include "coordinator/github/context.hpp"

namespace fleet::github {

/// Turns one job that is due into a run. False if there is none that nobody else is at.
bool start_next_job(const Context& context);

}  // namespace fleet::github
