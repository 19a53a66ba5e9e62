// Routes that are shaped for the dashboard.

#include <fmt/core.h>

#include "coordinator/api/route.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/commit_grid.hpp"
#include "coordinator/store/failure_ages.hpp"
#include "coordinator/store/run_reports.hpp"
#include "shared/report/test_commands.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

Response list_projects(const Call& call) {
  return document_response(call, "views.projects", {call.query("project")});
}

Response show_grid(const Call& call) {
  const GridChoice choice{.project = call.needed_query("project"),
                          .repository = call.query("repository"),
                          .branch = call.needed_query("branch"),
                          .commits = call.query_number("limit", 30, 200)};
  return {.body = call.database.transact(write_grid, choice)};
}

Response show_matrix(const Call& call) {
  const std::int64_t after = call.query_id("after").value_or(0);
  const Seconds wait(static_cast<double>(call.query_number("wait", 0, 50)));
  return call.database.transact([&](Transaction& transaction) {
    // The run is read first, so its revision is never ahead of its cells.
    const RunReport run = load_summary(transaction, call.run(), call.settings.no_agent_timeout);
    const Row around = transaction.run("views.surroundings", {run.id}).at(0);
    std::string cells = "[]";
    if (run.revision > after) {
      const Json ages = load_ages(transaction, run.id, after);
      cells = transaction.run("views.matrix", {run.id, after, json_param(ages)}).at(0).text("cells");
    }
    const Row tests = transaction.run("views.unsteady_tests", {run.id}).at(0);
    return Response{.body = fmt::format(R"({{"run":{},"job":{},"later_run":{},"can_rerun":{},"needs":{},)"
                                        R"("quarantined":{},"flaky":{},"cells":{}}})"
                                        "\n",
                                        json_param(run), around.field("job").value_or("null"),
                                        around.field("later_run").value_or("null"), around.boolean("can_rerun"),
                                        around.text("needs"), tests.text("quarantined"), tests.text("flaky"), cells),
                    .hold = run.revision <= after && !is_final(run.status) ? wait : Seconds(0)};
  });
}

Response show_part_of_run(const Call& call) {
  call.database.transact(require_run, call.run());
  return document_response(call, "views." + call.target.segments.back(), {call.run()});
}

Response show_cell(const Call& call) {
  return json_response(call.database.transact([&](Transaction& transaction) {
    const RunReport run = load_summary(transaction, call.run(), call.settings.no_agent_timeout);
    const std::vector<CellReport> found = load_cells(transaction, run.id, 0, call.path_number(1, "a cell's id"));
    if (found.empty()) throw HttpError(404, fmt::format("run {} has no such cell", run.id));
    const CellReport& cell = found.front();
    const Row own = transaction.run("views.around_cell", {cell.id}).at(0);
    Json details{{"run", run},
                 {"cell", with_test_commands(run, cell)},
                 {"reproduce", command_to_reproduce(run, cell)},
                 {"branch", own.text("branch")}};
    for (const char* name : {"attempts", "artifacts", "needs"}) details[name] = json_column<Json>(own, name);
    details.update(load_cell_history(transaction, run.id, cell.id));
    return details;
  }));
}

Response show_test_history(const Call& call) {
  const std::string past = call.database.transact([&](Transaction& transaction) {
    require_run(transaction, call.run());
    return find_past_runs(transaction, call.run());
  });
  return document_response(
      call, "suites.test_history",
      {call.run(), call.path_number(1, "a cell's id"), past, call.needed_query("test"), kRunsShown});
}

Response show_log(const Call& call) {
  return document_response(call, "views.log",
                           {call.run(), call.path_number(1, "an attempt's id"), call.query_id("from").value_or(0)});
}

}  // namespace

Routes view_routes() {
  return {{"GET", "/projects", Role::reader, list_projects},
          {"GET", "/grid", Role::reader, show_grid},
          {.method = "GET",
           .path = "/runs/{id}/matrix",
           .role = Role::reader,
           .handle = show_matrix,
           .topic = topic_of_run},
          {"GET", "/runs/{id}/shards", Role::reader, show_part_of_run},
          {"GET", "/runs/{id}/benchmarks", Role::reader, show_part_of_run},
          {"GET", "/runs/{id}/cells/{cell}", Role::reader, show_cell},
          {"GET", "/runs/{id}/cells/{cell}/history", Role::reader, show_test_history},
          {"GET", "/runs/{id}/attempts/{attempt}/log", Role::reader, show_log}};
}

}  // namespace fleet
