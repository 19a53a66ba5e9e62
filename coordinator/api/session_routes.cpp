#include "coordinator/api/access.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kSessionSeconds = std::int64_t{30} * 24 * 3600;
constexpr std::int64_t kTicketSeconds = 300;

std::string issue(const Call& call, const char* kind, const Principal& holder, std::int64_t seconds) {
  std::string secret = random_hex(32);
  call.database.run("sessions.add", {sha256(secret), kind, holder.credential, seconds});
  return secret;
}

/// Returns the hash of its token; empty if it is unknown, used or old.
std::string withdraw(const Call& call, const char* kind, const std::string& secret) {
  const Rows rows = call.database.run("sessions.take", {sha256(secret), kind});
  return rows.empty() ? "" : rows.front().text("credential");
}

Response describe(const Call& call, const std::optional<Principal>& user) {
  return json_response({{"user", user ? Json{{"name", user->name}, {"role", user->role}} : Json()},
                        {"anonymous_read", call.settings.anonymous_read},
                        {"github_url", call.settings.github.value_or(github::Settings{}).url}});
}

Response show_session(const Call& call) {
  return describe(call, find_signed_in(call.database, call.settings, call.head));
}

Response sign_in(const Call& call) {
  require_own_page(call.head);
  const auto token = member_or<std::string>(call.json(), "token", "");
  const auto ticket = member_or<std::string>(call.json(), "ticket", "");
  const std::string credential = ticket.empty() ? sha256(trim(token)) : withdraw(call, "ticket", ticket);
  if (credential.empty()) throw HttpError(401, "the link has been used, or is too old; run 'fleetctl ui' again");
  const auto user = find_principal(call.database, call.settings, credential);
  if (!user) {
    const Rows expired = call.database.run("tokens.expired", {credential});
    throw HttpError(401, expired.empty() ? "the token is unknown or revoked"
                                         : "the token expired on " + expired.front().text("day"));
  }
  require_role(*user, Role::reader);
  Response response = describe(call, user);
  response.headers["Set-Cookie"] =
      write_session_cookie(call.head, issue(call, "session", *user, kSessionSeconds), kSessionSeconds);
  return response;
}

Response sign_out(const Call& call) {
  require_own_page(call.head);
  withdraw(call, "session", read_session_cookie(call.head));
  Response response = describe(call, std::nullopt);
  response.headers["Set-Cookie"] = write_session_cookie(call.head, "", 0);
  return response;
}

Response make_ticket(const Call& call) {
  // Otherwise a session could renew itself for ever.
  if (!lower(call.head.header("authorization")).starts_with("bearer "))
    throw HttpError(403, "a ticket takes a bearer token");
  return json_response({{"ticket", issue(call, "ticket", call.caller, kTicketSeconds)}});
}

}  // namespace

Routes session_routes() {
  return {
      {"GET", "/session", std::nullopt, show_session},
      {"POST", "/session", std::nullopt, sign_in},
      {"DELETE", "/session", std::nullopt, sign_out},
      {.method = "POST", .path = "/session/tickets", .role = Role::reader, .handle = make_ticket, .is_private = true}};
}

}  // namespace fleet
