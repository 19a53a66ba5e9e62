#pragma once

#include "cli/report/terminal.hpp"

namespace fleet {

/// "softmax float16 sm_90"
std::string title_of(const CellReport& cell);
/// "3 cells waiting: every sm_90 device is busy"
std::string describe(const WaitingCells& waiting);
/// "34 passed, 2 failed"
std::string tally(const std::vector<CellReport>& cells);
/// The failing case, the worst element, both values, the tolerance and any traceback, as lines of plain text.
Strings explain_result(const CellResult& result);

/// Ops down and arches across, or dtypes across where there is one arch. A long matrix leaves out rows that passed.
std::string format_matrix(const std::vector<CellReport>& cells, const Painter& paint);
/// Why cells did not pass, with one cause that several share told once.
std::string format_causes(const std::vector<CellReport>& cells, const Painter& paint);
/// Causes and notes, then the matrix, and the verdict last, where the eye comes to rest.
std::string format_run(const RunReport& run, const Painter& paint);

}  // namespace fleet
