#pragma once

#include "coordinator/store/tokens.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

constexpr double kLongestInvitationHours = 24 * 30;

struct Invitation {
  std::string pool = kDefaultPool;
  /// Empty: any name that is free. With one, the machine takes the place of any that has it.
  std::string name;
  double hours = 24;
  FLEET_MEMBERS(pool, name, hours);
};

/// One that can still be used.
struct OpenInvitation {
  /// The start of its secret's SHA-256.
  std::string id;
  std::string pool;
  std::string name;
  std::string invited_by;
  std::string expires_at;
  FLEET_MEMBERS(id, pool, name, invited_by, expires_at);
};

std::string invitation_id(const std::string& secret);
/// The first to expire comes first.
std::vector<OpenInvitation> list_invitations(Transaction& transaction, const std::optional<std::string>& pool);
/// `id` may go on to the whole hash. Throws a 404 if there is no such invitation, and a 409 if it has been used.
void revoke_invitation(Transaction& transaction, const std::string& id, const Actor& actor);

/// Returns the secret, which lets one machine join, once. Only its hash is stored.
std::string invite_agent(Transaction& transaction, const Invitation& invitation, const Actor& actor);
/// Gives the machine a token of its own, and returns its scope. Throws a 401 for an invitation that cannot be used, and
/// a 409 for a name that is taken.
TokenScope redeem_invitation(Transaction& transaction, const JoinRequest& request, const std::string& address);

}  // namespace fleet
