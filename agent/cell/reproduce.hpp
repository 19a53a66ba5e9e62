#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

/// Runs a job's only case. If it passes alone, it runs again after the calls that come before it in its cell, and then
/// after those of the op's other dtypes too, since an op may keep state.
Outcome reproduce(const Job& job);

}  // namespace fleet
