// Commands about runs that exist: status, logs, timings and cancel.

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

int list_runs(Coordinator& coordinator, const StatusArgs& args, const Console& console) {
  if (args.follow || !console.junit.empty() || !console.sarif.empty())
    throw InputError("--follow, --junit and --sarif need a run's number");
  const Json listing = coordinator.api().get("/runs");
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
  return answer(console, listing, rows, "There is no run yet.\n");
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

int show_status(const StatusArgs& args, const Console& console) {
  Coordinator coordinator(args, console);
  if (!args.run) return list_runs(coordinator, args, console);
  auto run = coordinator.api().get(fmt::format("/runs/{}", *args.run)).get<RunReport>();
  return report(args.follow ? follow(coordinator, std::move(run), console) : run, console);
}

int show_logs(const LogsArgs& args, const Console& console) {
  const std::string filter =
      query_of({{"op", args.selection.ops}, {"dtype", args.selection.dtypes}, {"arch", args.selection.archs}});
  Coordinator coordinator(args, console);
  const std::int64_t run = coordinator.chosen_run(args.run);
  const Painter paint = Painter::for_descriptor(STDOUT_FILENO);
  Json all = Json::array();
  std::int64_t after = 0;
  for (bool more = true; more;) {
    const auto page = coordinator.api()
                          .get(fmt::format("/runs/{}/logs?after={}{}", run, after, filter))
                          .at("attempts")
                          .get<std::vector<AttemptLog>>();
    for (const AttemptLog& entry : page) {
      console.json ? all.push_back(entry) : emit(STDOUT_FILENO, format_log(entry, paint));
      after = entry.attempt;
    }
    more = !page.empty();
  }
  if (after == 0) warn(fmt::format("no {}cell of run {} has started", filter.empty() ? "" : "such ", run));
  if (console.json) print_json({{"attempts", all}});
  return kExitPassed;
}

int show_timings(const TimingsArgs& args, const Console& console) {
  Coordinator coordinator(args, console);
  const std::int64_t run = coordinator.chosen_run(args.run);
  const Json timings = coordinator.api().get(fmt::format("/runs/{}/timings?side={}", run, url_encode(args.side)));
  if (timings.at("benchmarks").empty()) warn(fmt::format("run {} has timed nothing at its {}", run, args.side));
  print_json(timings, -1);
  return kExitPassed;
}

int cancel(const RunChoice& args, const Console& console) {
  Coordinator coordinator(args, console);
  const auto run = coordinator.api()
                       .post(fmt::format("/runs/{}/cancel", coordinator.chosen_run(args.run)), Json::object())
                       .get<RunReport>();
  const auto cancelled =
      std::ranges::count(run.cells, CellStatus::cancelled, [](const CellReport& cell) { return cell.result.status; });
  emit(text_descriptor(console), fmt::format("Run {} is over, {}, with {} cancelled.\n", run.id, name_of(run.status),
                                             count_of(static_cast<std::size_t>(cancelled), "cell")));
  if (console.json) print_json(run);
  return kExitPassed;
}

}  // namespace fleet
