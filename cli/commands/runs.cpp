// Commands about runs that exist: status, logs, timings and cancel.

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

int list_runs(Coordinator& coordinator, const Options& options) {
  if (options.follow || !options.junit.empty() || !options.sarif.empty())
    throw InputError("--follow, --junit and --sarif need a run's number");
  const Json listing = coordinator.api().get("/runs");
  if (options.json) {
    print_json(listing);
    return kExitPassed;
  }
  std::vector<TableRow> rows{{"RUN", "STATUS", "PROJECT", "BY", "SUBMITTED", "TOOK", "REASON"}};
  for (const auto& run : listing.at("runs").get<std::vector<RunReport>>()) {
    rows.push_back({std::to_string(run.id),
                    {name_of(run.status), tone_of(run.status)},
                    run.project,
                    run.submitted_by,
                    run.created_at,
                    fmt::format("{:.1f} s", run.seconds),
                    run.reason});
  }
  emit(STDOUT_FILENO, rows.size() > 1 ? Painter::for_descriptor(STDOUT_FILENO).table(rows) : "There is no run yet.\n");
  return kExitPassed;
}

std::string format_log(const AttemptLog& entry, const Painter& paint) {
  const std::string outcome =
      entry.outcome == "reported" ? entry.detail : join(split(entry.outcome + '\n' + entry.detail, '\n'), ": ");
  const std::string heading = fmt::format("== {} {} {}, attempt {} on {} {}: {}", entry.op, name_of(entry.dtype),
                                          entry.arch, entry.attempt, entry.agent, entry.device, outcome);
  return paint({heading, Tone::strong}) + '\n' + paint(entry.log) +
         (entry.log.empty() || entry.log.ends_with('\n') ? "" : "\n");
}

}  // namespace

int show_status(const Options& options) {
  Coordinator coordinator(options);
  if (!options.run) return list_runs(coordinator, options);
  auto run = coordinator.api().get(fmt::format("/runs/{}", *options.run)).get<RunReport>();
  return report(options.follow ? follow(coordinator, std::move(run), options) : run, options);
}

int show_logs(const Options& options) {
  const std::string filter =
      query_of({{"op", options.selection.ops}, {"dtype", options.selection.dtypes}, {"arch", options.selection.archs}});
  Coordinator coordinator(options);
  const std::int64_t run = coordinator.chosen_run();
  const Painter paint = Painter::for_descriptor(STDOUT_FILENO);
  Json all = Json::array();
  std::int64_t after = 0;
  for (bool more = true; more;) {
    const auto page = coordinator.api()
                          .get(fmt::format("/runs/{}/logs?after={}{}", run, after, filter))
                          .at("attempts")
                          .get<std::vector<AttemptLog>>();
    for (const AttemptLog& entry : page) {
      options.json ? all.push_back(entry) : emit(STDOUT_FILENO, format_log(entry, paint));
      after = entry.attempt;
    }
    more = !page.empty();
  }
  if (after == 0) warn(fmt::format("no {}cell of run {} has started", filter.empty() ? "" : "such ", run));
  if (options.json) print_json({{"attempts", all}});
  return kExitPassed;
}

int show_timings(const Options& options) {
  Coordinator coordinator(options);
  const std::int64_t run = coordinator.chosen_run();
  const Json timings = coordinator.api().get(fmt::format("/runs/{}/timings?side={}", run, url_encode(options.side)));
  if (timings.at("benchmarks").empty()) warn(fmt::format("run {} has timed nothing at its {}", run, options.side));
  print_json(timings, -1);
  return kExitPassed;
}

int cancel(const Options& options) {
  Coordinator coordinator(options);
  const auto run =
      coordinator.api().post(fmt::format("/runs/{}/cancel", coordinator.chosen_run()), Json::object()).get<RunReport>();
  const auto cancelled =
      std::ranges::count(run.cells, CellStatus::cancelled, [](const CellReport& cell) { return cell.result.status; });
  emit(text_descriptor(options), fmt::format("Run {} is over, {}, with {} cancelled.\n", run.id, name_of(run.status),
                                             count_of(static_cast<std::size_t>(cancelled), "cell")));
  if (options.json) print_json(run);
  return kExitPassed;
}

}  // namespace fleet
