#include "coordinator/api/access.hpp"

#include <fmt/core.h>

#include "coordinator/store/run_reports.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/names.hpp"

namespace fleet {
namespace {

/// Browsers do not keep cookies apart by port, and one machine may run several coordinators.
std::string name_cookie(const RequestHead& head) {
  const std::string host = head.header("host");
  const auto port = parse_integer(host.substr(host.rfind(':') + 1));
  return port ? fmt::format("fleet_session_{}", *port) : "fleet_session";
}

Principal identify_bearer(Database& database, const ApiSettings& settings, const std::string& header) {
  const Strings words = split(header, ' ');
  const auto caller = find_principal(database, settings, sha256(words.size() == 2 ? words[1] : ""));
  if (!caller) throw HttpError(401, "the token is unknown or revoked, or has expired");
  return *caller;
}

}  // namespace

std::optional<Principal> find_principal(Database& database, const ApiSettings& settings,
                                        const std::string& credential) {
  if (credential == settings.bootstrap_credential) return Principal{"admin", Role::admin, credential};
  return find_token(database, credential);
}

std::optional<Principal> find_signed_in(Database& database, const ApiSettings& settings, const RequestHead& head) {
  const std::string secret = read_session_cookie(head);
  if (secret.empty()) return std::nullopt;
  const Rows rows = database.run("sessions.find", {sha256(secret)});
  return rows.empty() ? std::nullopt : find_principal(database, settings, rows.front().text("credential"));
}

Principal identify(Database& database, const ApiSettings& settings, const RequestHead& head, const Route& route) {
  if (!route.role) return {};
  // A proxy's own sign-in may leave a header of another scheme.
  const std::string header = head.header("authorization");
  const bool has_token = lower(header).starts_with("bearer ");
  const auto caller =
      has_token ? identify_bearer(database, settings, header) : find_signed_in(database, settings, head);
  if (!caller) {
    if (settings.anonymous_read && route.role == Role::reader && !route.is_private) return {"anonymous"};
    throw HttpError(401, "a bearer token is needed; set FLEET_TOKEN, or sign in");
  }
  if (!has_token && head.method != "GET") require_own_page(head);
  return *caller;
}

void authorise(Database& database, const Principal& caller, const Route& route, const Strings& path_values,
               Target& target) {
  if (!route.role) return;
  require_role(caller, *route.role);
  const TokenScope& scope = caller.scope;
  const bool is_held_to_pool = !scope.pool.empty() && route.role == Role::submitter;
  if (scope.project.empty() && !is_held_to_pool) return;
  std::optional<std::int64_t> run;
  if (route.path.starts_with("/api/v1/runs/{id}")) run = run_in(path_values);
  if (route.path == "/api/v1/github/jobs/{id}/accept" || route.path == "/api/v1/github/jobs/{id}/rerun") {
    for (const Row& job : database.run("jobs.is_latest", {parse_integer(path_values.at(0))}))
      run = parse_integer(job.field("run").value_or(""));
  }
  if (!run && route.path.starts_with("/api/v1/github/"))
    throw HttpError(403, "this route spans all projects and pools, and the token is for one");
  if (run) {
    const RunHome home = database.transact(require_run, *run);
    scope.require_project(home.project);
    if (is_held_to_pool) scope.require_pool(home.pool);
  }
  if (!scope.project.empty()) scope.require_project(target.query.emplace("project", scope.project).first->second);
}

void require_role(const Principal& caller, Role needed) {
  if (grants(caller.role, needed)) return;
  throw HttpError(403, fmt::format("this needs the role {}, and token '{}' has the role {}", name_of(needed),
                                   caller.name, name_of(caller.role)));
}

// Another site can add a header only after a preflight, which is never granted.
void require_own_page(const RequestHead& head) {
  const std::string site = head.header("sec-fetch-site");
  if (head.header("x-fleet-page").empty() || (!site.empty() && site != "same-origin"))
    throw HttpError(403, "without a bearer token, a change must come from the dashboard's own page");
}

std::string read_session_cookie(const RequestHead& head) {
  const std::string start = name_cookie(head) + '=';
  for (const std::string& cookie : split(head.header("cookie"), ';')) {
    if (trim(cookie).starts_with(start)) return std::string(trim(cookie).substr(start.size()));
  }
  return {};
}

std::string write_session_cookie(const RequestHead& head, const std::string& secret, std::int64_t seconds) {
  // Behind a proxy, only the browser knows whether it spoke TLS.
  const bool is_secure = head.is_encrypted || head.header("origin").starts_with("https://");
  // Without a Path it goes to the API alone, under whichever path a proxy serves that.
  return fmt::format("{}={}; Max-Age={}; HttpOnly; SameSite=Strict{}", name_cookie(head), secret, seconds,
                     is_secure ? "; Secure" : "");
}

}  // namespace fleet
