#include "cli/commands/preflight.hpp"

#include "cli/commands/dropped_variables.hpp"
#include "cli/project/task_project.hpp"
#include "cli/report/terminal.hpp"
#include "shared/plan/context.hpp"

namespace fleet {
namespace {

/// Our own output would make every snapshot a new one.
std::vector<fs::path> own_output(const Console& console) {
  std::vector<fs::path> paths;
  if (get_env("FLEET_HOME") || get_env("HOME")) paths.push_back(fleet_home());
  for (const auto& report : {console.junit, console.sarif}) {
    if (!report.empty()) paths.push_back(fs::weakly_canonical(fs::absolute(report)));
  }
  return paths;
}

}  // namespace

Preflight::Preflight(const ProjectChoice& args, const Console& console)
    : project(args.solution ? load_task_project({args.directory, *args.solution, args.checkout}, args.overrides)
                            : load_project(args.directory, args.overrides)),
      snapshot(take_snapshot(project, own_output(console), console.stop)) {
  for (const auto& warning : snapshot.warnings) warn(warning);
}

Preflight::Preflight(const StartArgs& args, const Console& console)
    : Preflight(static_cast<const ProjectChoice&>(args), console) {
  if (const Strings names = find_dropped_variables(current_variables(), project.config); !names.empty()) {
    warn("jobs do not get this shell's " + join(names) +
         "; set what they need in the 'variables' of a suite, an op or "
         "an environment");
  }
}

Plan Preflight::plan(const Selection& selection, const std::vector<AgentStatus>& agents) const {
  return make_plan(project.config, selection,
                   make_plan_context(snapshot.manifest, project.config_path(), agents, true));
}

}  // namespace fleet
