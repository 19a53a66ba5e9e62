// Commands that start a run: run, submit, repro and rerun.

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/outcome.hpp"
#include "cli/commands/preflight.hpp"
#include "cli/project/commits.hpp"
#include "shared/base/json.hpp"
#include "shared/cases/case.hpp"

namespace fleet {
namespace {

/// Saves a reproduced case's tensors in `save`, unless that is empty.
int see_through(Coordinator& coordinator, const std::string& route, const Json& request, bool detach,
                const std::string& save, const Console& console) {
  coordinator.api();
  const auto run = coordinator.steadfast_api().post(route, request).get<RunReport>();
  for (const auto& notice : run.notices) warn(notice);
  emit(text_descriptor(console),
       printable(fmt::format("Run {} of {}: {}\n", run.id, run.project, count_of(run.cells.size(), "cell"))));
  if (detach) {
    if (console.json) print_json(run);
    return kExitPassed;
  }
  const RunReport finished = follow_or_cancel(coordinator, run, console);
  if (!save.empty() && !console.stop.stop_requested()) save_tensors(coordinator, run.id, save, console);
  return report(finished, console);
}

Source source_of(const Preflight& preflight, const StartArgs& args) {
  if (args.solution) {
    Source given{
        .arguments = {(args.directory.starts_with('-') ? "./" : "") + args.directory, "--solution=" + *args.solution}};
    if (!args.checkout.empty()) given.arguments.push_back("--checkout=" + args.checkout);
    for (std::string& argument : given.arguments) argument = printable(argument);
    return given;
  }
  Source source = describe_source(preflight.project, preflight.snapshot.manifest);
  if (!args.branch) return source;
  source.branch = *args.branch;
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

int start(Coordinator::Kind kind, StartArgs args, const Console& console) {
  reserve_reports(console);
  if (args.solution && args.base) throw InputError("tasks have no commits, so --solution cannot go with --base");
  const Preflight preflight(args, console);
  if (Selection& chosen = args.selection; !chosen.only_case.empty() && chosen.ops.empty())
    chosen.ops = {find_op_of_case(preflight.project.config, chosen.only_case)};
  preflight.plan(args.selection, {});
  std::optional<BaseChoice> base;
  std::optional<CommitSnapshot> base_files;
  if (args.baseline) base = {.baseline = *args.baseline};
  if (args.base) {
    base = {.commit = resolve_commit(preflight.project, *args.base)};
    base->config = base_files.emplace(preflight.project, base->commit).config_path();
  }
  Coordinator coordinator(kind, console, 0, args.untrusted ? nullptr : &preflight.project.config);
  const Source source = source_of(preflight, args);
  if (base && base_files) base->snapshot = upload(coordinator.api(), base_files->snapshot());
  const RunRequest request{.snapshot = upload(coordinator.api(), preflight.snapshot),
                           .config = preflight.project.config_path(),
                           .gpuemu_defaults = preflight.project.file.is_gpuemu,
                           .overrides = preflight.project.overrides,
                           .selection = args.selection,
                           .trusted = !args.untrusted,
                           .placement = coordinator.placement(args.pool, args.priority),
                           .source = source,
                           .base = base,
                           .ancestors = list_ancestors(preflight.project, source.commit)};
  base_files.reset();
  return see_through(coordinator, "/runs", request, args.detach, args.save, console);
}

}  // namespace

int run_locally(const StartArgs& args, const Console& console) {
  return start(Coordinator::Kind::local_with_agent, args, console);
}

int submit(const StartArgs& args, const Console& console) {
  return start(Coordinator::Kind::remote, args, console);
}

int reproduce(const StartArgs& args, const Console& console) {
  if (trim(args.selection.only_case).empty()) throw InputError("the case's id is empty");
  StartArgs narrowed = args;
  narrowed.selection.benchmarks.skip = true;
  if (narrowed.save.empty()) narrowed.save = "repro";
  return start(Coordinator::able_to_run(args), narrowed, console);
}

int rerun(const RerunArgs& args, const Console& console) {
  if (args.detach && !is_remote(args)) throw InputError("a local run ends with its command, so it cannot be detached");
  reserve_reports(console);
  Coordinator coordinator(Coordinator::able_to_run(args), console);
  return see_through(coordinator, fmt::format("/runs/{}/rerun", coordinator.chosen_run(args.run)),
                     coordinator.placement("", args.priority), args.detach, "", console);
}

}  // namespace fleet
