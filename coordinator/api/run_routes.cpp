#include <malloc.h>

#include <limits>

#include "coordinator/api/route.hpp"
#include "coordinator/store/locked_run.hpp"
#include "coordinator/store/run_reports.hpp"
#include "coordinator/store/submissions.hpp"
#include "coordinator/store/timings.hpp"
#include "shared/arch/selector.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kAny = std::numeric_limits<std::int64_t>::max();

Response answer_with_run(const Call& call, std::int64_t id, int status = 200, std::int64_t after = 0, Seconds wait = {},
                         TestDetail detail = TestDetail::all) {
  return call.database.transact([&](Transaction& transaction) {
    // The run is read first, so its revision is never ahead of its cells.
    const RunReport run = load_summary(transaction, id, call.settings.no_agent_timeout);
    return Response{.status = status,
                    .body = write_run(transaction, run, after, detail),
                    .hold = run.revision <= after && !is_final(run.status) ? wait : Seconds(0)};
  });
}

Submitter submitter_of(const Call& call) {
  return {.name = call.caller.name,
          .no_agent_timeout = call.settings.no_agent_timeout,
          .scope = call.caller.scope,
          .address = call.head.peer};
}

Response submit(const Call& call) {
  const auto id = call.database.transact(submit_run, call.json().get<RunRequest>(), submitter_of(call));
  // Each worker's heap would otherwise keep the room of the largest plan that it has made.
  malloc_trim(0);
  return answer_with_run(call, id, 201);
}

Response rerun(const Call& call) {
  auto placement = call.json().get<Placement>();
  if (placement.pool.empty()) placement.pool = call.settings.rerun_pool;
  return answer_with_run(call, call.database.transact(submit_rerun, call.run(), placement, submitter_of(call)), 201);
}

Response change_run(const Call& call, const char* action, const std::function<void(Transaction&, LockedRun&)>& change) {
  call.change(action, "run " + call.path_values.at(0), [&](Transaction& transaction) {
    LockedRun run(transaction, call.run());
    change(transaction, run);
    run.publish();
  });
  return answer_with_run(call, call.run());
}

Response cancel(const Call& call) {
  return change_run(call, "run.cancel", [&](Transaction& /*transaction*/, LockedRun& run) {
    run.cancel("cancelled by " + call.caller.name);
  });
}

Response accept(const Call& call) {
  return change_run(call, "run.accept", [&](Transaction& transaction, LockedRun& run) {
    const Row later = transaction.run("runs.later", {call.run()}).at(0);
    if (const SqlText& id = later.field("id"))
      throw HttpError(409, "run " + *id + " has taken this one's place; accept its regressions");
    if (later.boolean("has_later_check")) throw HttpError(409, "a later check has taken this one's place");
    require_seen(transaction, call.run(), call.query_id("revision"));
    const Regressions seen = regressions_of(transaction, call.run());
    if (seen.empty()) throw HttpError(409, "the run has no regression to accept");
    run.accept({call.caller.name, seen});
  });
}

Response show_run(const Call& call) {
  const std::int64_t after = call.query_number("after", 0, kAny);
  const Seconds wait(static_cast<double>(call.query_number("wait", 0, 50)));
  const auto detail = parse_name<TestDetail>("tests", call.query("tests").value_or("all"));
  return answer_with_run(call, call.run(), 200, after, wait, detail);
}

Response show_runs(const Call& call) {
  RunFilter filter{call.query_number("before", kAny, kAny),
                   call.query_number("limit", 20, 500),
                   call.query("project"),
                   call.query("repository"),
                   call.query("branch"),
                   call.query_id("pull")};
  if (const auto status = call.query("status")) filter.status = parse_name<RunStatus>("status", *status);
  return json_response({{"runs", call.database.transact(list_runs, filter)}});
}

Response logs(const Call& call) {
  LogFilter filter{.op = call.query("op"), .after_attempt = call.query_number("after", 0, kAny)};
  if (const auto dtype = call.query("dtype")) filter.dtype = name_of(parse_dtype(*dtype));
  if (const auto arch = call.query("arch")) filter.arch = canonical_selector(*arch);
  return json_response({{"attempts", call.database.transact(load_logs, call.run(), filter)}});
}

Response timings(const Call& call) {
  const auto side = parse_name<Side>("side", call.query("side").value_or("head"));
  return json_response(call.database.transact(load_timings, call.run(), side, call.query_id("cell")));
}

}  // namespace

Routes run_routes() {
  return {{"POST", "/runs", Role::submitter, submit},
          {"GET", "/runs", Role::reader, show_runs},
          {.method = "GET", .path = "/runs/{id}", .role = Role::reader, .handle = show_run, .topic = topic_of_run},
          {"GET", "/runs/{id}/logs", Role::reader, logs},
          {"GET", "/runs/{id}/timings", Role::reader, timings},
          {"POST", "/runs/{id}/cancel", Role::submitter, cancel},
          {"POST", "/runs/{id}/accept", Role::submitter, accept},
          {"POST", "/runs/{id}/rerun", Role::submitter, rerun}};
}

}  // namespace fleet
