// Commands that start a run: run, submit and rerun.

#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "cli/commands/preflight.hpp"
#include "cli/project/commits.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

int see_through(Coordinator& coordinator, const std::string& route, const Json& request, const Options& options) {
  coordinator.api();
  const auto run = coordinator.steadfast_api().post(route, request).get<RunReport>();
  for (const auto& notice : run.notices) warn(notice);
  emit(text_descriptor(options),
       printable(fmt::format("Run {} of {}: {}\n", run.id, run.project, count_of(run.cells.size(), "cell"))));
  if (!options.detach) return report(follow_or_cancel(coordinator, run, options), options);
  if (options.json) print_json(run);
  return kExitPassed;
}

Source source_of(const Preflight& preflight, const Options& options) {
  Source source = describe_source(preflight.project, preflight.snapshot.manifest);
  if (!options.branch) return source;
  source.branch = *options.branch;
  if (source.commit.empty() || source.dirty)
    warn("this run stays out of the branch's history, since it holds files that are not committed");
  return source;
}

int start(Coordinator::Kind kind, const Options& options) {
  reserve_reports(options);
  const Preflight preflight(options);
  preflight.plan(options.selection, {});
  std::optional<BaseChoice> base;
  std::optional<CommitSnapshot> base_files;
  if (options.baseline) base = {.baseline = *options.baseline};
  if (options.base) {
    base = {.commit = resolve_commit(preflight.project, *options.base)};
    base->config = base_files.emplace(preflight.project, base->commit).config_path();
  }
  Coordinator coordinator(kind, options);
  const Source source = source_of(preflight, options);
  if (base && base_files) base->snapshot = upload(coordinator.api(), base_files->snapshot());
  const RunRequest request{.snapshot = upload(coordinator.api(), preflight.snapshot),
                           .config = preflight.project.config_path(),
                           .gpuemu_defaults = preflight.project.file.is_gpuemu,
                           .overrides = options.overrides,
                           .selection = options.selection,
                           .trusted = !options.untrusted,
                           .placement = coordinator.placement(),
                           .source = source,
                           .base = base};
  base_files.reset();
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
  reserve_reports(options);
  Coordinator coordinator(Coordinator::able_to_run(options), options);
  return see_through(coordinator, fmt::format("/runs/{}/rerun", coordinator.chosen_run()), coordinator.placement(),
                     options);
}

}  // namespace fleet
