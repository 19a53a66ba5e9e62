#include "coordinator/api/application.hpp"

#include <spdlog/spdlog.h>

#include "coordinator/api/access.hpp"
#include "coordinator/api/pages.hpp"
#include "coordinator/api/rate_limit.hpp"
#include "coordinator/db/counters.hpp"
#include "shared/base/json.hpp"
#include "shared/base/version.hpp"
#include "shared/http/client.hpp"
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
  for (const Routes& group :
       {own, session_routes(), snapshot_routes(), run_routes(), view_routes(), history_routes(), github_routes(),
        artifact_routes(), secret_routes(), agent_routes(), fleet_routes(), flaky_routes(), reuse_routes()}) {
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

/// A lease, or a coordinator's place behind a load balancer, depends on these.
bool is_urgent(const RequestHead& head) {
  return head.target == "/api/v1/agent/sync" || head.target == "/healthz" || head.target == "/readyz";
}

/// Decides from a request's head what is to be done with it.
class Gate {
 public:
  Gate(Database& database, Dispatcher& dispatcher, const ApiSettings& settings)
      : database_(database), dispatcher_(dispatcher), settings_(settings), limit_(settings.rate_limit) {}

  Admission admit(const RequestHead& head) {
    Target target = parse_target(head.target);
    if (auto page = find_page(head, target))
      return {.respond = [page = std::move(*page)](const std::string& /*body*/, bool /*again*/) { return page; }};
    Strings other_methods;
    for (const Route& route : routes_) {
      const auto values = match_path(route.path, target.segments);
      if (values && route.method == head.method) return admit_to(route, *values, std::move(target), head);
      if (values) other_methods.push_back(route.method);
    }
    if (!other_methods.empty()) throw HttpError(405, "this route takes " + join(other_methods, " or "));
    throw HttpError(404, "there is no such route; the API lies under /api/v1");
  }

 private:
  Admission admit_to(const Route& route, const Strings& values, Target target, const RequestHead& head) {
    const Principal caller = identify_within_limit(route, head);
    try {
      authorise(database_, caller, route, values, target);
    } catch (const HttpError& refusal) {
      if (refusal.status() != 403) throw;
      database_.transact([&](Transaction& transaction) {
        audit(transaction, {caller.name, head.peer}, "refused",
              head.method + " " + head.target.substr(0, head.target.find('?')));
      });
      throw;
    }
    Admission admission{route.body_limit, !caller.credential.empty()};
    if (route.topic != nullptr)
      admission.topic = [&route, values](const std::string& body) { return route.topic(values, body); };
    admission.respond = [this, &route, caller, target, head, values](const std::string& body, bool again) {
      return as_data(route.handle({database_, dispatcher_, settings_, caller, values, target, head, body, again}));
    };
    return admission;
  }

  /// The work of agents, probes and GitHub are never turned away.
  Principal identify_within_limit(const Route& route, const RequestHead& head) {
    Principal caller;
    try {
      caller = identify(database_, settings_, head, route);
    } catch (const HttpError&) {
      limit_.charge(head.peer);
      throw;
    }
    const bool is_at_work = route.role == Role::agent && grants(caller.role, Role::agent);
    if (!is_at_work && !is_urgent(head) && route.path != "/api/v1/github/webhook")
      limit_.charge(caller.credential.empty() ? head.peer : caller.credential);
    return caller;
  }

  Database& database_;
  Dispatcher& dispatcher_;
  const ApiSettings& settings_;
  Routes routes_ = all_routes();
  RateLimit limit_;
};

Response explain(const std::exception& error) {
  const auto refusal = [](int status, const std::string& message) {
    counters().add("fleet_http_errors_total", 1, {{"code", std::to_string(status)}});
    Response response = as_data(json_response({{"error", message}}, status));
    if (status == 429) response.headers["Retry-After"] = "1";
    return response;
  };
  if (const auto* http = dynamic_cast<const HttpError*>(&error)) return refusal(http->status(), error.what());
  if (dynamic_cast<const InputError*>(&error) != nullptr) return refusal(400, error.what());

  const auto* database = dynamic_cast<const DatabaseError*>(&error);
  const auto kind = database != nullptr ? database->kind() : DatabaseError::Kind::other;
  if (kind == DatabaseError::Kind::bad_data) {
    return refusal(400, "the request holds a value that cannot be stored: " + split(error.what(), '\n').at(0));
  }
  if (kind != DatabaseError::Kind::other) {
    Response response = refusal(503, "the coordinator's database is unavailable");
    if (kind == DatabaseError::Kind::unavailable) response.headers[kOutageHeader] = "database";
    return response;
  }
  spdlog::error("a request failed: {}", printable(error.what()));
  return refusal(500, "the coordinator failed; its log has the cause");
}

}  // namespace

Application make_application(Database& database, Dispatcher& dispatcher, const ApiSettings& settings) {
  const auto gate = std::make_shared<Gate>(database, dispatcher, settings);
  return {[gate](const RequestHead& head) { return gate->admit(head); }, explain, is_urgent};
}

}  // namespace fleet
