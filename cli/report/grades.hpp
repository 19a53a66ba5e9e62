#pragma once

#include "cli/report/terminal.hpp"

namespace fleet {

/// What was found, then the table by kernel. Empty if nothing was graded.
std::string format_grade(const RunReport& run, const Painter& paint);

}  // namespace fleet
