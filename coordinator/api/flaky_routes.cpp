// Routes for tests that cannot be relied on: their flake rates, and their quarantines.

#include <fmt/core.h>

#include "coordinator/api/route.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/test_quarantines.hpp"

namespace fleet {
namespace {

Response list_flaky_tests(const Call& call) {
  return document_response(call, "test_history.flaky",
                           {call.needed_query("project"), call.query_number("days", 30, 365), call.query("branch"),
                            call.query("op"), call.query("arch"), call.query_number("limit", 100, 5000)});
}

Response list_test_quarantines(const Call& call) {
  return document_response(call, "test_quarantines.list", {call.needed_query("project"), std::nullopt});
}

void require_say_over_verdicts(const Call& call, const std::string& project) {
  call.caller.scope.require_project(project);
  if (!call.caller.scope.pool.empty())
    throw HttpError(403, "a test's quarantine holds in all pools, and the token is for one");
}

Response add_test_quarantine(const Call& call) {
  const auto request = call.json().get<TestQuarantineRequest>();
  require_say_over_verdicts(call, request.project);
  const Json reply = call.database.transact([&](Transaction& transaction) {
    const std::int64_t id = quarantine_test(transaction, request, call.caller.name);
    const Row listed = transaction.run("test_quarantines.list", {request.project, id}).at(0);
    const Json added = json_column<Json>(listed, "document").at("quarantines").at(0);
    audit(transaction, call.actor(), "test.quarantine",
          fmt::format("{} of {}, for {} until {}: {}", request.test, request.project, request.owner,
                      added.at("expires_at").get<std::string>(), request.reason));
    const Row matched = transaction.run("test_quarantines.count_matches", {request.project, request.test}).at(0);
    return Json{{"quarantine", added}, {"matches", matched.integer("tests")}};
  });
  return json_response(reply, 201);
}

Response remove_test_quarantine(const Call& call) {
  const std::string project = call.needed_query("project");
  require_say_over_verdicts(call, project);
  call.database.transact([&](Transaction& transaction) {
    const std::string test = lift_test_quarantine(transaction, project, call.path_number(0, "a quarantine's id"));
    audit(transaction, call.actor(), "test.lift", test + " of " + project);
  });
  return json_response(Json::object());
}

}  // namespace

Routes flaky_routes() {
  return {{"GET", "/flaky-tests", Role::reader, list_flaky_tests},
          {"GET", "/test-quarantines", Role::reader, list_test_quarantines},
          {"POST", "/test-quarantines", Role::submitter, add_test_quarantine},
          {"DELETE", "/test-quarantines/{id}", Role::submitter, remove_test_quarantine}};
}

}  // namespace fleet
