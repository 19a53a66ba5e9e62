// Commands that start a run: run, submit, repro and rerun.

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/artifacts.hpp"
#include "cli/commands/outcome.hpp"
#include "cli/commands/preflight.hpp"
#include "cli/project/commits.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/json.hpp"
#include "shared/cases/case.hpp"

namespace fleet {
namespace {

int see_through(Coordinator& coordinator, const std::string& route, const Json& request, const Options& options) {
  coordinator.api();
  const auto run = coordinator.steadfast_api().post(route, request).get<RunReport>();
  for (const auto& notice : run.notices) warn(notice);
  emit(text_descriptor(options),
       printable(fmt::format("Run {} of {}: {}\n", run.id, run.project, count_of(run.cells.size(), "cell"))));
  if (options.detach) {
    if (options.json) print_json(run);
    return kExitPassed;
  }
  const RunReport finished = follow_or_cancel(coordinator, run, options);
  if (!options.selection.only_case.empty() && !options.stop.stop_requested())
    save_tensors(coordinator, run.id, options);
  return report(finished, options);
}

Source source_of(const Preflight& preflight, const Options& options) {
  Source source = describe_source(preflight.project, preflight.snapshot.manifest);
  if (!options.branch) return source;
  source.branch = *options.branch;
  if (source.commit.empty() || source.dirty)
    warn("this run stays out of the branch's history, since it holds files that are not committed");
  return source;
}

/// A case that was shrunk keeps the seed of the one that it came from.
std::string find_op_of_case(const Config& config, const std::string& id) {
  for (const Subject& subject : config.subjects) {
    try {
      const Case which = parse_case(subject.spec, id);
      if (config.subjects.size() == 1 || std::ranges::count(generate_cases(subject.spec), which.seed, &Case::seed) > 0)
        return subject.spec.name;
    } catch (const InputError&) {
      if (config.subjects.size() == 1 || !id.starts_with('g')) throw;
    }
  }
  throw InputError("no op has a case with that seed; name the op with --op");
}

int start(Coordinator::Kind kind, Options options) {
  reserve_reports(options);
  const Preflight preflight(options);
  if (Selection& chosen = options.selection; !chosen.only_case.empty() && chosen.ops.empty())
    chosen.ops = {find_op_of_case(preflight.project.config, chosen.only_case)};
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

int reproduce(const Options& options) {
  if (trim(options.selection.only_case).empty()) throw InputError("the case's id is empty");
  Options narrowed = options;
  narrowed.selection.benchmarks.skip = true;
  if (narrowed.save.empty()) narrowed.save = "repro";
  return start(Coordinator::able_to_run(options), narrowed);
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
