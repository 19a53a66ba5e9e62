#pragma once

#include "cli/commands/coordinator.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/json_fwd.hpp"

namespace fleet {

/// Where text for people goes: stdout, unless --json needs that for itself.
int text_descriptor(const Console& console);
void print_json(const Json& document, int indent = 2);
/// Prints one or the other, and returns kExitPassed.
int answer(const Console& console, const Json& document, const std::string& text);
/// The same for a table, whose first row holds its headings.
int answer(const Console& console, const Json& document, const std::vector<TableRow>& rows, const char* if_empty);

/// Shows a run's progress until it ends, riding out a coordinator's restart. Throws Stopped on Ctrl-C.
RunReport follow(Coordinator& coordinator, RunReport run, const Console& console, bool shown = true);
/// Ctrl-C cancels the run, so that no device goes on working for nobody.
RunReport follow_or_cancel(Coordinator& coordinator, const RunReport& run, const Console& console, bool shown = true);
int exit_code_of(RunStatus status);
/// Writes the JUnit and SARIF that were asked for, and what GitHub Actions shows.
void publish_faults(const RunReport& run, const Console& console);
/// Prints a run as was asked, and returns its exit code.
int report(const RunReport& run, const Console& console);
/// Replaces the JUnit and SARIF files that were asked for with ones that are not green, so that old ones cannot outlive
/// a crash.
void reserve_reports(const Console& console);
/// Downloads the tensors of a case that was reproduced, with a folder for each cell.
void save_tensors(Coordinator& coordinator, std::int64_t run, const fs::path& destination, const Console& console);

}  // namespace fleet
