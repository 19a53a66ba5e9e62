// Commands that read a project and run nothing: check and plan.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands/outcome.hpp"
#include "cli/commands/preflight.hpp"
#include "cli/report/summary.hpp"
#include "shared/base/json.hpp"
#include "shared/cases/variations.hpp"

namespace fleet {
namespace {

std::size_t count_cases(const Config& config, const PlannedCell& cell) {
  const OpSpec& op =
      std::ranges::find(config.subjects, cell.op, [](const Subject& each) { return each.spec.name; })->spec;
  if (cell.status != CellStatus::queued || op.is<SuiteSpec>() ||
      (op.is<KernelSpec>() && !op.as<KernelSpec>()->can_launch()))
    return 0;
  const std::vector<Case> cases = make_agenda(op, cell.dtype).cases;
  std::size_t count = 0;
  for (const Framework framework : frameworks_to_run(op))
    count += static_cast<std::size_t>(std::ranges::count_if(
        cases, [&](const Case& which) { return can_take(framework, which.layout, cell.demand.target != "cpu"); }));
  return count;
}

}  // namespace

int check(const ProjectChoice& args, const Console& console) {
  const Preflight preflight(args, console);
  const Plan plan = preflight.plan({}, {});
  const Config& config = preflight.project.config;
  for (const auto& notice : plan.notices) warn(notice);
  Strings ops;
  for (const Subject& subject : config.subjects) ops.push_back(subject.spec.name);
  const std::string path = preflight.project.file.path;
  return answer(console, {{"status", RunStatus::passed}, {"config", path}, {"ops", ops}, {"notices", plan.notices}},
                printable(fmt::format("{} is valid: {}, {} in the snapshot\n", path, count_of(ops.size(), "op"),
                                      count_of(preflight.snapshot.manifest.files.size(), "file"))));
}

int show_plan(const PlanArgs& args, const Console& console) {
  const Preflight preflight(args, console);
  const Plan plan = preflight.plan(args.selection, find_agents(args, args.pool_or_default(), console));
  for (const auto& notice : plan.notices) warn(notice);

  std::vector<CellReport> cells;
  std::size_t total = 0;
  for (const PlannedCell& cell : plan.cells) {
    const std::size_t count = count_cases(preflight.project.config, cell);
    cells.push_back({.id = std::ssize(cells) + 1,
                     .op = cell.op,
                     .dtype = cell.dtype,
                     .arch = cell.demand.target,
                     .optional = cell.optional,
                     .result = {cell.status, cell.reason, static_cast<int>(count)},
                     .environment = cell.demand.environment + cell.demand.declared_environment});
    for (const auto& name : cell.benchmarks) cells.back().result.benchmarks.push_back({name});
    total += count;
  }
  const Painter paint = Painter::for_descriptor(STDOUT_FILENO);
  const std::size_t timed = plan.count_benchmarks();
  return answer(console, {{"cells", cells}, {"notices", plan.notices}},
                fmt::format("{}{}\n{}: {}; {} to run{}\n", format_causes(cells, paint), format_matrix(cells, paint),
                            count_of(cells.size(), "cell"), tally(cells), count_of(total, "case"),
                            timed > 0 ? fmt::format(", and {} to time", count_of(timed, "benchmark")) : ""));
}

}  // namespace fleet
