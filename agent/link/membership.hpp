#pragma once

#include <optional>

#include "shared/base/files.hpp"
#include "shared/base/members.hpp"
#include "shared/http/client.hpp"

namespace fleet {

/// What a machine gets for an invitation.
struct Membership {
  std::string url;
  std::string authority;
  std::string token;
  std::string name;
  std::string pool;
  /// The invitation's SHA-256.
  std::string invited_by;

  bool came_from(const std::string& invitation) const;
  FLEET_MEMBERS(url, authority, token, name, pool, invited_by);
};

/// Nothing if this state folder has joined no fleet. Throws InputError if what it holds cannot be read.
std::optional<Membership> load_membership(const fs::path& state);

/// `wish` has the URL, the authority, and the name and pool that the invitation may overrule. It stores nothing.
/// Throws InputError if the coordinator refuses.
Membership join_fleet(Membership wish, const std::string& invitation, const std::stop_token& stop);
/// The token is stored before it is announced, so a join that was cut short can be repeated. An earlier membership
/// stays until this one is granted.
Membership join_fleet_for_good(Membership wish, const std::string& invitation, const fs::path& state,
                               const std::stop_token& stop);

}  // namespace fleet
