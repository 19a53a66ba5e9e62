#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/db/database.hpp"

namespace fleet {

enum class Role : std::uint8_t { reader, submitter, agent, admin };
constexpr auto enum_names(Role /*tag*/) {
  return std::array{"reader", "submitter", "agent", "admin"};
}

/// An admin may do anything, and a submitter what a reader may. An agent may only work.
bool grants(Role held, Role needed);

struct Principal {
  std::string name;
  Role role = Role::reader;
  /// The token's hash.
  std::string credential;
};

/// Returns the token, of which only the hash is stored. Throws InputError if the name is taken.
std::string create_token(Transaction& transaction, const std::string& name, Role role);
void revoke_token(Transaction& transaction, const std::string& name);
std::vector<Principal> list_tokens(Transaction& transaction);
std::optional<Principal> find_token(Transaction& transaction, const std::string& hash);

}  // namespace fleet
