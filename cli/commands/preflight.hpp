#pragma once

#include "cli/commands/commands.hpp"
#include "cli/project/snapshot.hpp"
#include "shared/plan/plan.hpp"

namespace fleet {

/// A project, read from disk.
struct Preflight {
  /// Throws InputError for whatever can be found wrong without a coordinator.
  Preflight(const ProjectChoice& args, const Console& console);
  /// For a run, it also warns of variables that will not reach the jobs.
  Preflight(const StartArgs& args, const Console& console);

  /// The plan that a coordinator with these agents would make.
  Plan plan(const Selection& selection, const std::vector<AgentStatus>& agents) const;

  Project project;
  LocalSnapshot snapshot;
};

}  // namespace fleet
