#pragma once

#include "shared/report/annotations.hpp"

// Output for a step of GitHub Actions, whose runner takes some lines of stdout and stderr as commands.

namespace fleet {

bool is_in_actions();
/// What has started the workflow; outside one, `manual`.
RunEvent event_in_actions();

/// The text with a space put into whatever the runner would obey. Unlike a `stop-commands` fence, this holds in
/// whichever order the runner reads the two streams.
std::string without_workflow_commands(std::string_view text);

/// As many as a step may have of each level.
std::string format_workflow_commands(const std::vector<Annotation>& annotations);

/// Adds Markdown to the step's summary, if there is one.
void add_to_step_summary(const std::string& markdown);

}  // namespace fleet
