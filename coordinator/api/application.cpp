#include "coordinator/api/application.hpp"

#include <spdlog/spdlog.h>

#include "coordinator/api/access.hpp"
#include "coordinator/api/pages.hpp"
#include "coordinator/metrics/counters.hpp"
#include "shared/base/json.hpp"
#include "shared/base/version.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {
namespace {

Response describe_server(const Call& /*call*/) {
  return json_response({{"version", version()}, {"agent_protocol", kAgentProtocol}});
}

Response describe_caller(const Call& call) {
  return json_response({{"name", call.caller.name}, {"role", call.caller.role}});
}

Routes all_routes() {
  const Routes own{
      {"GET", "/version", std::nullopt, describe_server},
      {.method = "GET", .path = "/whoami", .role = Role::reader, .handle = describe_caller, .is_private = true}};
  Routes routes = operations_routes();
  for (const Routes& group : {own, session_routes(), snapshot_routes(), run_routes(), view_routes(), history_routes(),
                              github_routes(), artifact_routes(), agent_routes()}) {
    for (const Route& route : group) routes.emplace_back(route).path.insert(0, "/api/v1");
  }
  return routes;
}

/// A reply may hold what users wrote, so no browser is to run it or keep it.
Response as_data(Response response) {
  response.headers.insert(
      {{"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"}, {"Cache-Control", "no-store"}});
  return response;
}

Admission admit(Database& database, const ApiSettings& settings, const RequestHead& head) {
  static const Routes routes = all_routes();
  const Target target = parse_target(head.target);
  if (auto page = find_page(head, target))
    return {.respond = [page = std::move(*page)](const std::string& /*body*/, bool /*again*/) { return page; }};
  Strings other_methods;
  for (const Route& route : routes) {
    const auto values = match_path(route.path, target.segments);
    if (!values) continue;
    if (route.method != head.method) {
      other_methods.push_back(route.method);
      continue;
    }
    const Principal caller = authorise(database, settings, head, route);
    return {route.body_limit, route.topic != nullptr ? route.topic(*values) : "",
            [&, caller, target, head, values = *values](const std::string& body, bool again) {
              return as_data(route.handle({database, settings, caller, values, target, head, body, again}));
            }};
  }
  if (!other_methods.empty()) throw HttpError(405, "this route takes " + join(other_methods, " or "));
  throw HttpError(404, "there is no such route; the API lies under /api/v1");
}

Response explain(const std::exception& error) {
  const auto refusal = [](int status, const std::string& message) {
    counters().add("fleet_http_errors_total", 1, {{"code", std::to_string(status)}});
    return as_data(json_response({{"error", message}}, status));
  };
  if (const auto* http = dynamic_cast<const HttpError*>(&error)) return refusal(http->status(), error.what());
  if (dynamic_cast<const InputError*>(&error) != nullptr) return refusal(400, error.what());

  const auto* database = dynamic_cast<const DatabaseError*>(&error);
  const auto kind = database != nullptr ? database->kind() : DatabaseError::Kind::other;
  if (kind == DatabaseError::Kind::bad_data) {
    return refusal(400, "the request holds a value that cannot be stored: " + split(error.what(), '\n').at(0));
  }
  if (kind != DatabaseError::Kind::other) return refusal(503, "the coordinator's database is unavailable");
  spdlog::error("a request failed: {}", printable(error.what()));
  return refusal(500, "the coordinator failed; its log has the cause");
}

}  // namespace

Application make_application(Database& database, const ApiSettings& settings) {
  return {[&](const RequestHead& head) { return admit(database, settings, head); }, explain};
}

}  // namespace fleet
