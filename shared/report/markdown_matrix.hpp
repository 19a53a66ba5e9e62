#pragma once

#include "shared/protocol/runs.hpp"

namespace fleet {

/// Ops down and arches across, or dtypes across where there is one arch. A long matrix keeps its worst rows, and a wide
/// one its worst columns.
std::string format_markdown_matrix(const std::vector<CellReport>& cells);

}  // namespace fleet
