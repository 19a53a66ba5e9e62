#pragma once

#include "cli/report/terminal.hpp"

namespace fleet {

/// A row for each cell whose kernel compiled, with any change against the base; empty if there is none. A long table
/// keeps the rows that changed or did not pass.
std::string format_resources(const std::vector<CellReport>& cells, const Painter& paint);

}  // namespace fleet
