#include "coordinator/store/tokens.hpp"

#include <fmt/core.h>

#include "shared/base/digest.hpp"
#include "shared/base/names.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

Principal principal_of(const Row& row) {
  return {.name = row.text("name"),
          .role = row.named<Role>("role"),
          .scope = {row.text("pool"), row.text("project"), row.text("agent")}};
}

void require_within(const char* kind, const std::string& own, const std::string& name) {
  if (!own.empty() && name != own) throw HttpError(403, fmt::format("this token is only for the {} '{}'", kind, own));
}

void validate_holder(const Principal& holder) {
  require_name("a token's name", holder.name);
  if (!holder.scope.pool.empty()) {
    require_name("a pool's name", holder.scope.pool);
    if (holder.role != Role::agent && holder.role != Role::submitter)
      throw InputError("only an agent's or a submitter's token can be confined to a pool");
  }
  if (!holder.scope.project.empty()) {
    require_name("a project's name", holder.scope.project);
    if (holder.role != Role::reader && holder.role != Role::submitter)
      throw InputError("only a reader's or a submitter's token can be confined to a project");
  }
}

}  // namespace

void TokenScope::require_pool(const std::string& name) const {
  require_within("pool", pool, name);
}

void TokenScope::require_project(const std::string& name) const {
  require_within("project", project, name);
}

void TokenScope::require_agent(const std::string& name) const {
  require_within("agent", agent, name);
}

bool grants(Role held, Role needed) {
  return held == needed || held == Role::admin || (held == Role::submitter && needed == Role::reader);
}

std::string create_token(Transaction& transaction, Principal holder, std::optional<double> days, const Actor& actor) {
  validate_holder(holder);
  // With 256 random bits there is nothing to guess, so a fast hash is enough.
  std::string token = "fleet_" + random_hex(32);
  holder.credential = sha256(token);
  store_token(transaction, holder, days, actor);
  return token;
}

void store_token(Transaction& transaction, const Principal& holder, std::optional<double> days, const Actor& actor) {
  const TokenScope& scope = holder.scope;
  const Rows created = transaction.run(
      "tokens.create", {holder.name, holder.role, holder.credential, scope.pool, scope.project, scope.agent, days});
  if (created.empty()) throw InputError("there is a token named '" + holder.name + "' already; revoke it first");
  audit(transaction, actor, "token.create", fmt::format("{} as {}", holder.name, name_of(holder.role)));
}

void revoke_token(Transaction& transaction, const std::string& name, const Actor& actor) {
  audit(transaction, actor, "token.revoke", name);
  if (!transaction.run("tokens.revoke", {name}).empty()) return;
  Strings names;
  for (const ListedToken& token : list_tokens(transaction)) names.push_back(token.holder.name);
  throw InputError(unknown_name("token", name, names));
}

std::vector<ListedToken> list_tokens(Transaction& transaction) {
  std::vector<ListedToken> tokens;
  for (const Row& row : transaction.run("tokens.list"))
    tokens.push_back({principal_of(row), row.field("expires_on").value_or("")});
  return tokens;
}

std::optional<Principal> find_token(Database& database, const std::string& hash) {
  const Rows rows = database.run("tokens.find", {hash});
  if (rows.empty()) return std::nullopt;
  Principal principal = principal_of(rows.front());
  principal.credential = hash;
  return principal;
}

}  // namespace fleet
