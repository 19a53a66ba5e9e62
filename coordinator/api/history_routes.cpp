#include "coordinator/api/route.hpp"
#include "coordinator/store/baselines.hpp"
#include "coordinator/store/run_reports.hpp"
#include "coordinator/store/timings.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

Response history(const Call& call) {
  HistoryFilter filter{.project = call.needed_query("project"),
                       .repository = call.query("repository"),
                       .branch = call.query("branch"),
                       .op = call.query("op"),
                       .benchmark = call.query("benchmark"),
                       .limit = call.query_number("limit", 100, 500),
                       .skip = call.query_number("skip", 0, 1'000'000)};
  if (const auto dtype = call.query("dtype")) filter.dtype = name_of(parse_dtype(*dtype));
  Json all = Json::array();
  for (ObservedSeries& each : call.database.transact(load_history, filter)) {
    each.series.segments = analyse_history(each.observations, each.min_effect);
    each.series.latest = latest_time(each.series.segments);
    all.push_back(each.series);
  }
  return json_response({{"series", all}});
}

Response name_benchmarks(const Call& call) {
  return document_response(call, "timings.names", {call.needed_query("project"), call.needed_query("branch")});
}

Response show_baselines(const Call& call) {
  return json_response({{"baselines", call.database.transact(list_baselines, call.query("project"))}});
}

void require_own_baseline(Transaction& transaction, const Call& call, const std::string& project,
                          const std::string& name) {
  for (const Baseline& baseline : list_baselines(transaction, project)) {
    if (baseline.name == name) call.caller.scope.require_pool(require_run(transaction, baseline.run).pool);
  }
}

Response pin(const Call& call) {
  const auto request = call.json().get<PinRequest>();
  Baseline pinned;
  call.change("baseline.pin", request.name + " to run " + std::to_string(request.run), [&](Transaction& transaction) {
    const RunHome home = require_run(transaction, request.run);
    call.caller.scope.require_project(home.project);
    call.caller.scope.require_pool(home.pool);
    require_own_baseline(transaction, call, home.project, request.name);
    pinned = pin_baseline(transaction, request, call.caller.name);
  });
  return json_response(pinned);
}

Response unpin(const Call& call) {
  const std::string project = call.needed_query("project");
  call.change("baseline.delete", call.path_values.at(0) + " of " + project, [&](Transaction& transaction) {
    require_own_baseline(transaction, call, project, call.path_values.at(0));
    delete_baseline(transaction, project, call.path_values.at(0));
  });
  return json_response(Json::object());
}

}  // namespace

Routes history_routes() {
  return {{"GET", "/history", Role::reader, history},
          {"GET", "/benchmarks", Role::reader, name_benchmarks},
          {"GET", "/baselines", Role::reader, show_baselines},
          {"POST", "/baselines", Role::submitter, pin},
          {"DELETE", "/baselines/{name}", Role::submitter, unpin}};
}

}  // namespace fleet
