#include "coordinator/store/run_reports.hpp"

#include <fmt/core.h>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/failure_ages.hpp"
#include "coordinator/store/queues.hpp"
#include "coordinator/store/suites.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

constexpr int kLogsPerPage = 50;

Rows find_runs(Transaction& transaction, std::int64_t last, const RunFilter& filter) {
  return transaction.run(
      "runs.list", {last, filter.limit, filter.project, filter.repository, filter.branch, filter.pull, filter.status});
}

Row find_run(Transaction& transaction, std::int64_t id) {
  Rows rows = find_runs(transaction, id, {});
  if (rows.empty() || rows.front().integer("id") != id) throw_no_such_run(id);
  return std::move(rows.front());
}

RunReport summary_of(const Row& row) {
  Strings assignments;
  Strings keys;
  for (const std::string& each : json_column<Strings>(row, "overrides"))
    (each.find('=') != std::string::npos ? assignments : keys).push_back(each);
  return {.id = row.integer("id"),
          .project = row.text("project"),
          .version = row.text("version"),
          .status = row.named<RunStatus>("status"),
          .reason = row.text("reason"),
          .submitted_by = row.text("submitted_by"),
          .created_at = row.text("created_at"),
          .seconds = row.real("seconds"),
          .snapshot = row.text("snapshot"),
          .rerun_of = json_column<std::optional<std::int64_t>>(row, "rerun_of"),
          .revision = row.integer("revision"),
          .notices = json_column<Strings>(row, "notices"),
          .source = json_column<Source>(row, "source"),
          .base = json_column<std::optional<BaseChoice>>(row, "base"),
          .config = row.text("config"),
          .accepted_by = row.text("accepted_by"),
          .tally = json_column<std::map<std::string, int>>(row, "tally"),
          .overrides = assignments,
          .withheld_overrides = keys,
          .priority = row.named<Priority>("priority"),
          .untested = json_column<std::optional<Untested>>(row, "untested"),
          .gpu_seconds = json_column<GpuSeconds>(row, "gpu_seconds"),
          .first_failure = row.text("first_failure"),
          .event = row.named<RunEvent>("event"),
          .min_effect = json_column<std::optional<double>>(row, "min_effect")};
}

CellReport cell_of(const Row& row) {
  const CellResult unfinished{row.named<CellStatus>("status")};
  return {.id = row.integer("id"),
          .op = row.text("op"),
          .dtype = parse_dtype(row.text("dtype")),
          .arch = row.text("arch"),
          .optional = row.boolean("optional"),
          .attempts = row.count("attempts"),
          .ran_on = json_column<std::optional<Whereabouts>>(row, "ran_on"),
          .result = json_column<std::optional<CellResult>>(row, "result").value_or(unfinished),
          .line = row.count("line"),
          .environment = row.text("environment")};
}

std::vector<WaitingCells> explain_waits(Transaction& transaction, std::int64_t run, const std::string& pool,
                                        double no_agent_timeout) {
  std::map<std::string, int> cells;
  if (const std::vector<WaitingQueue> queues = load_waiting_queues(transaction, run); !queues.empty()) {
    const auto roster = load_roster(transaction);
    const Loads loads = load_loads(transaction, pool);
    for (const WaitingQueue& queue : queues) {
      const std::vector<Candidate> candidates = with_loads(*roster->candidates(pool, queue.demand), loads);
      cells[explain_wait(queue, roster->pool(pool), candidates, no_agent_timeout)] += queue.cells;
    }
  }
  for (const Row& row : transaction.run("stages.blocked", {run}))
    cells["they need " + some_of(json_column<Demand>(row, "demand").needs)] += row.count("cells");
  for (const Row& row : transaction.run("shards.latest_output", {run})) {
    const Strings lines = row.field("output") ? split(trim(row.text("output")), '\n') : Strings{};
    if (!lines.empty()) ++cells["being prepared: " + printable(abridged(trim(lines.back()), 120))];
  }
  for (const Row& row : transaction.run("shards.held_cells", {run})) {
    const bool builds = row.named<ShardPhase>("phase") == ShardPhase::building;
    cells[builds ? "the build has not finished" : "a device holds them, behind other cells"] += row.count("cells");
  }
  std::vector<WaitingCells> waits;
  waits.reserve(cells.size());
  for (const auto& [reason, count] : cells) waits.push_back({count, reason});
  return waits;
}

void for_each_cell(Transaction& transaction, std::int64_t run, std::int64_t after, std::optional<std::int64_t> only,
                   TestDetail detail, const std::function<void(CellReport)>& take) {
  transaction.run("cells.open_changed", {run, after, only});
  for (Rows rows; !(rows = transaction.run("cells.fetch_changed")).empty();) {
    std::vector<CellReport> cells;
    cells.reserve(rows.size());
    for (const Row& row : rows) cells.push_back(cell_of(row));
    date_failures(transaction, run, cells);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      CellReport& cell = cells[i];
      if (rows[i].boolean("is_suite") && is_final(cell.result.status))
        cell.result.tests = load_tests(transaction, cell.id, detail);
      take(std::move(cell));
    }
  }
  transaction.run("cells.close_changed");
}

}  // namespace

void throw_no_such_run(std::int64_t id) {
  throw HttpError(404, fmt::format("there is no run {}", id));
}

RunHome require_run(Transaction& transaction, std::int64_t id) {
  const Rows rows = transaction.run("runs.find", {id});
  if (rows.empty()) throw_no_such_run(id);
  return {rows.front().text("project"), rows.front().text("pool")};
}

void require_files(Transaction& transaction, std::int64_t run) {
  transaction.run("snapshots.keep_all");
  const Rows rows = transaction.run("runs.find", {run});
  if (rows.empty()) throw_no_such_run(run);
  if (rows.front().boolean("is_thinned"))
    throw HttpError(410,
                    fmt::format("run {} is older than --keep-files-days, so its files are gone; submit it anew", run));
}

RunReport load_summary(Transaction& transaction, std::int64_t id, double no_agent_timeout) {
  const Row row = find_run(transaction, id);
  RunReport report = summary_of(row);
  if (!is_final(report.status)) report.waiting = explain_waits(transaction, id, row.text("pool"), no_agent_timeout);
  return report;
}

RunReport load_run(Transaction& transaction, std::int64_t id, std::int64_t after, double no_agent_timeout) {
  // The run is read first, so its revision is never ahead of its cells.
  RunReport report = load_summary(transaction, id, no_agent_timeout);
  report.cells = load_cells(transaction, id, after);
  return report;
}

std::vector<CellReport> load_cells(Transaction& transaction, std::int64_t run, std::int64_t after,
                                   std::optional<std::int64_t> only) {
  std::vector<CellReport> cells;
  for_each_cell(transaction, run, after, only, TestDetail::all,
                [&](CellReport cell) { cells.push_back(std::move(cell)); });
  return cells;
}

std::string write_run(Transaction& transaction, const RunReport& summary, std::int64_t after, TestDetail detail) {
  Json head = summary;
  head.erase("cells");
  std::string text = dump_json(head);
  text.replace(text.size() - 1, 1, R"(,"cells":[)");
  if (summary.revision > after) {
    for_each_cell(transaction, summary.id, after, std::nullopt, detail, [&](const CellReport& cell) {
      if (text.back() != '[') text += ',';
      text += json_param(cell);
    });
  }
  text += "]}\n";
  return text;
}

std::vector<RunReport> list_runs(Transaction& transaction, const RunFilter& filter) {
  std::vector<RunReport> runs;
  for (const Row& row : find_runs(transaction, filter.before - 1, filter)) runs.push_back(summary_of(row));
  return runs;
}

std::vector<AttemptLog> load_logs(Transaction& transaction, std::int64_t run, const LogFilter& filter) {
  require_run(transaction, run);
  std::vector<AttemptLog> logs;
  for (const Row& row : transaction.run(
           "attempts.logs", {run, filter.op, filter.dtype, filter.arch, filter.after_attempt, kLogsPerPage})) {
    logs.push_back(json_column<AttemptLog>(row, "entry"));
  }
  return logs;
}

}  // namespace fleet
