// Commands that start a run: run, submit and rerun.

#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "cli/commands/preflight.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Ctrl-C cancels the run, so that no device goes on working for nobody.
int see_through(Coordinator& coordinator, const std::string& route, const Json& request, const Options& options) {
  coordinator.api();
  auto run = coordinator.steadfast_api().post(route, request).get<RunReport>();
  for (const auto& notice : run.notices) warn(notice);
  emit(text_descriptor(options),
       printable(fmt::format("Run {} of {}: {}\n", run.id, run.project, count_of(run.cells.size(), "cell"))));
  if (options.detach) {
    if (options.json) print_json(run);
    return kExitPassed;
  }
  try {
    run = follow(coordinator, run, options);
  } catch (const Stopped&) {
    run = coordinator.steadfast_api().post(fmt::format("/runs/{}/cancel", run.id), Json::object()).get<RunReport>();
  }
  return report(run, options);
}

int start(Coordinator::Kind kind, const Options& options) {
  reserve_junit(options, "the run did not finish");
  const Preflight preflight(options);
  preflight.plan(options.selection, {});
  Coordinator coordinator(kind, options);
  const RunRequest request{.snapshot = upload(coordinator.api(), preflight.snapshot),
                           .config = preflight.project.config_path(),
                           .gpuemu_defaults = preflight.project.file.is_gpuemu,
                           .overrides = options.overrides,
                           .selection = options.selection,
                           .trusted = !options.untrusted,
                           .placement = coordinator.placement()};
  return see_through(coordinator, "/runs", request, options);
}

}  // namespace

int run_locally(const Options& options) {
  return start(Coordinator::Kind::local_with_agent, options);
}

int submit(const Options& options) {
  return start(Coordinator::Kind::remote, options);
}

int rerun(const Options& options) {
  if (options.detach && !is_remote(options))
    throw InputError("a local run ends with its command, so it cannot be detached");
  reserve_junit(options, "the run did not finish");
  Coordinator coordinator(is_remote(options) ? Coordinator::Kind::remote : Coordinator::Kind::local_with_agent,
                          options);
  return see_through(coordinator, fmt::format("/runs/{}/rerun", coordinator.chosen_run()), coordinator.placement(),
                     options);
}

}  // namespace fleet
