#pragma once

#include <string>

#include "shared/protocol/runs.hpp"

namespace fleet {

/// A suite for each op and a test for each cell, or for each of a suite's own. It is green exactly when the run passed:
/// what blocks is a failure or an error, and what does not is skipped.
std::string format_junit(const RunReport& run);

}  // namespace fleet
