#include "agent/workspace/build.hpp"

#include <fmt/core.h>

#include "agent/system/user_command.hpp"
#include "agent/workspace/ccache.hpp"
#include "shared/kernels/build_obstacles.hpp"

namespace fleet {

void run_build(Host& host, const Confinement& confinement, const RunSettings& settings, const Device& device,
               const fs::path& root, JobLog& log, const std::stop_token& stop) {
  UserCommand command{settings.build_command, settings.build_variables, root / settings.directory,
                      Seconds(settings.build_timeout)};
  command.variables.merge(arch_variables(device, settings.facts.archs));
  command.variables.merge(ccache_variables(*confinement.environment, root, host.runner_folder()));
  log.remark(fmt::format("building for {}: {}", device.arch, join(settings.build_command, " ")));
  const CommandEnd end = run_user_command(host, confinement, command, log, stop);
  if (end.ok()) return;
  if (end.has_timed_out) throw BuildFailure::for_timeout(settings.build_timeout, end.output.text());
  if (end.lacks_program()) {
    throw BuildFailure(CellStatus::error, "the build needs a program that is not installed: " + end.output.last_line(),
                       end.output.text());
  }
  if (end.status && end.breach.empty()) refuse_obstructed_build(*end.status, end.output.text());
  throw BuildFailure(CellStatus::failed, "the build " + end.describe(), end.output.text());
}

}  // namespace fleet
