#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/store/audit.hpp"
#include "shared/base/members.hpp"

namespace fleet {

FLEET_ENUM(Role, reader, submitter, agent, admin);

/// An admin may do anything, and a submitter what a reader may. An agent may only work.
bool grants(Role held, Role needed);

/// What a token is confined to. An empty member confines nothing.
struct TokenScope {
  std::string pool;
  std::string project;
  /// The one name under which it may enrol.
  std::string agent;

  // Each throws a 403.
  void require_pool(const std::string& name) const;
  void require_project(const std::string& name) const;
  void require_agent(const std::string& name) const;
};

struct Principal {
  std::string name;
  Role role = Role::reader;
  /// The token's hash.
  std::string credential;
  TokenScope scope;
};

struct ListedToken {
  Principal holder;
  /// A date; empty if it does not expire.
  std::string expires_on;
};

/// Returns the token, of which only the hash is stored. Throws InputError if the name is taken, or the scope does not
/// fit the role.
std::string create_token(Transaction& transaction, Principal holder, std::optional<double> days, const Actor& actor);
/// The same, for a token whose hash is the holder's credential.
void store_token(Transaction& transaction, const Principal& holder, std::optional<double> days, const Actor& actor);
void revoke_token(Transaction& transaction, const std::string& name, const Actor& actor);
std::vector<ListedToken> list_tokens(Transaction& transaction);
std::optional<Principal> find_token(Database& database, const std::string& hash);

}  // namespace fleet
