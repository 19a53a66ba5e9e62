#pragma once

#include "shared/protocol/runs.hpp"

namespace fleet {

/// A cell's JSON, in which each test that failed or flaked has `reproduce`, the command that runs it alone.
Json with_test_commands(const RunReport& run, const CellReport& cell);

}  // namespace fleet
