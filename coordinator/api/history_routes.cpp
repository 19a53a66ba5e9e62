#include "coordinator/api/route.hpp"
#include "coordinator/store/baselines.hpp"
#include "coordinator/store/timings.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

Response history(const Call& call) {
  HistoryFilter filter{.project = call.needed_query("project"),
                       .branch = call.query("branch"),
                       .op = call.query("op"),
                       .benchmark = call.query("benchmark"),
                       .limit = call.query_number("limit", 100, 500)};
  if (const auto dtype = call.query("dtype")) filter.dtype = name_of(parse_dtype(*dtype));
  Json all = Json::array();
  for (ObservedSeries& each :
       call.database.transact([&](Transaction& transaction) { return load_history(transaction, filter); })) {
    each.series.segments = analyse_history(each.observations, each.min_effect);
    all.push_back(each.series);
  }
  return json_response({{"series", all}});
}

Response name_benchmarks(const Call& call) {
  return document_response(call, "timings.names", {call.needed_query("project"), call.needed_query("branch")});
}

Response list(const Call& call) {
  return json_response({{"baselines", call.database.transact([&](Transaction& transaction) {
                           return list_baselines(transaction, call.query("project"));
                         })}});
}

Response pin(const Call& call) {
  const auto request = call.json().get<PinRequest>();
  return json_response(call.database.transact(
      [&](Transaction& transaction) { return pin_baseline(transaction, request, call.caller.name); }));
}

Response unpin(const Call& call) {
  call.database.transact([&](Transaction& transaction) {
    delete_baseline(transaction, call.needed_query("project"), call.path_values.at(0));
  });
  return json_response(Json::object());
}

}  // namespace

Routes history_routes() {
  return {{"GET", "/history", Role::reader, history},
          {"GET", "/benchmarks", Role::reader, name_benchmarks},
          {"GET", "/baselines", Role::reader, list},
          {"POST", "/baselines", Role::submitter, pin},
          {"DELETE", "/baselines/{name}", Role::submitter, unpin}};
}

}  // namespace fleet
