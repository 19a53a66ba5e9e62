#include "coordinator/store/tokens.hpp"

#include "shared/base/digest.hpp"
#include "shared/base/names.hpp"

namespace fleet {
namespace {

Principal principal_of(const Row& row) {
  return {row.text("name"), parse_name<Role>("role", row.text("role"))};
}

}  // namespace

bool grants(Role held, Role needed) {
  return held == needed || held == Role::admin || (held == Role::submitter && needed == Role::reader);
}

std::string create_token(Transaction& transaction, const std::string& name, Role role) {
  require_name("a token's name", name);
  // With 256 random bits there is nothing to guess, so a fast hash is enough.
  std::string token = "fleet_" + random_hex(32);
  if (transaction.run("tokens.create", {name, name_of(role), sha256(token)}).empty()) {
    throw InputError("there is a token named '" + name + "' already; revoke it first");
  }
  return token;
}

void revoke_token(Transaction& transaction, const std::string& name) {
  if (!transaction.run("tokens.revoke", {name}).empty()) return;
  Strings names;
  for (const Principal& token : list_tokens(transaction)) names.push_back(token.name);
  throw InputError(unknown_name("token", name, names));
}

std::vector<Principal> list_tokens(Transaction& transaction) {
  std::vector<Principal> tokens;
  for (const Row& row : transaction.run("tokens.list")) tokens.push_back(principal_of(row));
  return tokens;
}

std::optional<Principal> find_token(Transaction& transaction, const std::string& hash) {
  const Rows rows = transaction.run("tokens.find", {hash});
  if (rows.empty()) return std::nullopt;
  Principal principal = principal_of(rows.front());
  principal.credential = hash;
  return principal;
}

}  // namespace fleet
