#include "coordinator/store/invitations.hpp"

#include <fmt/core.h>

#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

constexpr std::size_t kInvitationIdDigits = 12;

std::string describe_invited(const std::string& pool, const std::string& name) {
  return pool + "/" + (name.empty() ? "*" : name);
}

}  // namespace

std::string invitation_id(const std::string& secret) {
  return sha256(secret).substr(0, kInvitationIdDigits);
}

std::vector<OpenInvitation> list_invitations(Transaction& transaction, const std::optional<std::string>& pool) {
  std::vector<OpenInvitation> invitations;
  for (const Row& row : transaction.run("tokens.open_invitations", {pool})) {
    invitations.push_back({row.text("hash").substr(0, kInvitationIdDigits), row.text("pool"), row.text("agent"),
                           row.text("invited_by"), row.text("expiry")});
  }
  return invitations;
}

void revoke_invitation(Transaction& transaction, const std::string& id, const Actor& actor) {
  if (id.size() < kInvitationIdDigits || id.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw InputError(fmt::format("an invitation's id is {} digits of lower-case hex", kInvitationIdDigits));
  const Rows rows = transaction.run("tokens.lock_invitation_by_id", {id});
  if (rows.empty()) throw HttpError(404, "there is no such invitation");
  const Row& row = rows.front();
  if (row.field("redeemed_for")) {
    throw HttpError(409,
                    fmt::format("the agent '{}' of pool '{}' has used the invitation; forget it to revoke its token",
                                row.text("agent"), row.text("pool")));
  }
  transaction.run("tokens.delete_invitation", {row.text("hash")});
  audit(transaction, actor, "invitation.revoke",
        describe_invited(row.text("pool"), row.text("agent")) + " " + id.substr(0, kInvitationIdDigits));
}

std::string invite_agent(Transaction& transaction, const Invitation& invitation, const Actor& actor) {
  require_name("a pool's name", invitation.pool);
  if (!invitation.name.empty()) require_name("an agent's name", invitation.name);
  if (!(invitation.hours > 0) || invitation.hours > kLongestInvitationHours)
    throw InputError(fmt::format("an invitation lasts more than 0 hours, and {} at most", kLongestInvitationHours));
  std::string secret = "invite_" + random_hex(24);
  transaction.run("tokens.invite", {sha256(secret), invitation.pool, invitation.name, actor.name, invitation.hours});
  audit(transaction, actor, "agent.invite", describe_invited(invitation.pool, invitation.name));
  return secret;
}

TokenScope redeem_invitation(Transaction& transaction, const JoinRequest& request, const std::string& address) {
  if (!is_sha256(request.token_hash)) throw InputError("token_hash must be a SHA-256 in lower-case hex");
  const std::string hash = sha256(trim(request.invitation));
  const Rows rows = transaction.run("tokens.lock_invitation", {hash});
  if (rows.empty()) throw HttpError(401, "the invitation is unknown, or was revoked");
  const Row& row = rows.front();
  const bool is_named = !row.text("agent").empty();
  TokenScope scope{.pool = row.text("pool"), .agent = is_named ? row.text("agent") : request.name};
  if (row.field("redeemed_for") == request.token_hash) return scope;
  if (row.field("redeemed_for")) throw HttpError(401, "the invitation has been used; each machine needs its own");
  if (row.boolean("has_expired")) throw HttpError(401, "the invitation has expired");
  require_name("an agent's name", scope.agent);
  if (!is_named && !transaction.run("tokens.claims_on_name", {scope.pool, scope.agent}).empty()) {
    throw HttpError(409,
                    fmt::format("pool '{}' has an agent named '{}'; choose another --name, or invite it by its name",
                                scope.pool, scope.agent));
  }
  transaction.run("tokens.redeem", {hash, request.token_hash, scope.agent});
  transaction.run("tokens.revoke_agent", {scope.pool, scope.agent});
  store_token(transaction,
              {fmt::format("agent:{}/{}", scope.pool, scope.agent), Role::agent, request.token_hash, scope},
              std::nullopt, {"invited by " + row.text("invited_by"), address});
  return scope;
}

}  // namespace fleet
