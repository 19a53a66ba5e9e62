#pragma once

#include "cli/report/terminal.hpp"

// What a green run of suites would otherwise hide. Each text is empty, or ends in a blank line.

namespace fleet {

std::string format_quarantined(const RunReport& run, const Painter& paint);
/// The tests that ran on no card, and the test files that nothing collects.
std::string format_untested(const RunReport& run, const Painter& paint);

}  // namespace fleet
