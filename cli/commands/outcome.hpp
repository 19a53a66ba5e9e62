#pragma once

#include "cli/commands/coordinator.hpp"
#include "shared/base/json_fwd.hpp"

namespace fleet {

/// Where text for people goes: stdout, unless --json needs that for itself.
int text_descriptor(const Options& options);
void print_json(const Json& document, int indent = 2);

/// Shows a run's progress until it ends, riding out a coordinator's restart. Throws Stopped on Ctrl-C.
RunReport follow(Coordinator& coordinator, RunReport run, const Options& options, bool shown = true);
/// Ctrl-C cancels the run, so that no device goes on working for nobody.
RunReport follow_or_cancel(Coordinator& coordinator, const RunReport& run, const Options& options, bool shown = true);
int exit_code_of(RunStatus status);
/// Writes the JUnit and SARIF that the options ask for, and what GitHub Actions shows.
void publish_faults(const RunReport& run, const Options& options);
/// Prints a run as the options ask, and returns its exit code.
int report(const RunReport& run, const Options& options);
/// Replaces the JUnit and SARIF files that were asked for with ones that are not green, so that old ones cannot outlive
/// a crash.
void reserve_reports(const Options& options);

}  // namespace fleet
