#pragma once

#include "cli/report/terminal.hpp"
#include "shared/report/wording.hpp"

namespace fleet {

/// "3 cells waiting: every sm_90 device is busy"
std::string describe(const WaitingCells& waiting);

Styled style_status(const CellResult& result);
/// Ops down and arches across, or dtypes across where there is one arch. A long matrix leaves out rows that passed.
std::string format_matrix(const std::vector<CellReport>& cells, const Painter& paint);
/// Why cells did not pass, with one cause that several share told once. With their run, failed tests get commands.
std::string format_causes(const std::vector<CellReport>& cells, const Painter& paint, const RunReport* run = nullptr);
/// Causes and notes, then the matrix, and the verdict last, where the eye comes to rest.
std::string format_run(const RunReport& run, const Painter& paint);

}  // namespace fleet
