#include "coordinator/api/application.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "shared/base/digest.hpp"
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

/// Where the links in checks and comments lead. A browser brings no token, so it gets none of the run.
Response point_to_run(const std::string& id) {
  return {200,
          fmt::format("To see gpufleet run {0}, set FLEET_URL to this server, and use:\n\n  fleetctl status {0}\n  "
                      "fleetctl logs {0}\n",
                      id),
          "text/plain"};
}

Routes all_routes() {
  Routes routes{{"GET", "/version", std::nullopt, describe_server}, {"GET", "/whoami", Role::reader, describe_caller}};
  for (const Routes& group :
       {snapshot_routes(), run_routes(), history_routes(), github_routes(), artifact_routes(), agent_routes()})
    routes.insert(routes.end(), group.begin(), group.end());
  return routes;
}

Principal authenticate(Database& database, const ApiSettings& settings, const RequestHead& head, Role needed) {
  const auto header = head.headers.find("authorization");
  const Strings words = header != head.headers.end() ? split(header->second, ' ') : Strings{};
  if (words.size() != 2 || lower(words[0]) != "bearer")
    throw HttpError(401, "a bearer token is needed; set FLEET_TOKEN");
  const std::string hash = sha256(words[1]);
  if (hash == settings.bootstrap_credential) return {"admin", Role::admin, hash};

  const auto caller = database.transact([&](Transaction& transaction) { return find_token(transaction, hash); });
  if (!caller) throw HttpError(401, "the token is unknown or revoked");
  if (!grants(caller->role, needed)) {
    throw HttpError(403, fmt::format("this needs the role {}, and token '{}' has the role {}", name_of(needed),
                                     caller->name, name_of(caller->role)));
  }
  return *caller;
}

Admission admit(Database& database, const ApiSettings& settings, const RequestHead& head) {
  static const Routes routes = all_routes();
  const Target target = parse_target(head.target);
  if (const auto run = match_path("/runs/{id}", target.segments); run && parse_integer(run->front())) {
    return {.respond = [id = run->front()](const std::string& /*body*/, bool /*again*/) { return point_to_run(id); }};
  }
  Strings other_methods;
  for (const Route& route : routes) {
    const auto values = match_path("/api/v1" + route.path, target.segments);
    if (!values) continue;
    if (route.method != head.method) {
      other_methods.push_back(route.method);
      continue;
    }
    const Principal caller = route.role ? authenticate(database, settings, head, *route.role) : Principal{};
    return {route.body_limit, route.topic != nullptr ? route.topic(*values) : "",
            [&, caller, target, head, values = *values](const std::string& body, bool again) {
              return route.handle({database, settings, caller, values, target, head, body, again});
            }};
  }
  if (!other_methods.empty()) throw HttpError(405, "this route takes " + join(other_methods, " or "));
  throw HttpError(404, "there is no such route; the API lies under /api/v1");
}

Response explain(const std::exception& error) {
  const auto refusal = [](int status, const std::string& message) {
    return json_response({{"error", message}}, status);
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
