// Commands that read a project and run nothing: check and plan.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands/fleet_view.hpp"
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

int check(const Options& options) {
  const Preflight preflight(options);
  const Plan plan = preflight.plan({}, {});
  const Config& config = preflight.project.config;
  for (const auto& notice : plan.notices) warn(notice);
  if (options.json) {
    Strings ops;
    for (const Subject& subject : config.subjects) ops.push_back(subject.spec.name);
    print_json({{"status", RunStatus::passed},
                {"config", preflight.project.file.path.string()},
                {"ops", ops},
                {"notices", plan.notices}});
  } else {
    emit(STDOUT_FILENO,
         printable(fmt::format("{} is valid: {}, {} in the snapshot\n", preflight.project.file.path.string(),
                               count_of(config.subjects.size(), "op"),
                               count_of(preflight.snapshot.manifest.files.size(), "file"))));
  }
  return kExitPassed;
}

int show_plan(const Options& options) {
  const Preflight preflight(options);
  const Plan plan =
      preflight.plan(options.selection, find_agents(options, options.pool.empty() ? kDefaultPool : options.pool));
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
                     .result = {cell.status, cell.reason, static_cast<int>(count)}});
    for (const auto& name : cell.benchmarks) cells.back().result.benchmarks.push_back({name});
    total += count;
  }
  if (options.json) {
    print_json({{"cells", cells}, {"notices", plan.notices}});
  } else {
    const Painter paint = Painter::for_descriptor(STDOUT_FILENO);
    const std::size_t timed = plan.count_benchmarks();
    emit(STDOUT_FILENO,
         fmt::format("{}{}\n{}: {}; {} to run{}\n", format_causes(cells, paint), format_matrix(cells, paint),
                     count_of(cells.size(), "cell"), tally(cells), count_of(total, "case"),
                     timed > 0 ? fmt::format(", and {} to time", count_of(timed, "benchmark")) : ""));
  }
  return kExitPassed;
}

}  // namespace fleet
