#include "coordinator/store/secrets.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/secret_key.hpp"
#include "shared/config/environments.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLongestSecret = std::size_t{48} << 10U;

std::string label_of(const std::string& project, const std::string& name) {
  return project + '\n' + name;
}

}  // namespace

void set_secret(Transaction& transaction, const NewSecret& secret, const fs::path& key_file, const std::string& by) {
  require_name("a project's name", secret.project);
  require_secret_name(secret.name);
  if (trim(secret.value).size() < kShortestSecret || secret.value.size() > kLongestSecret ||
      secret.value != storable(secret.value))
    throw InputError("a secret must be text of 4 bytes to 48 KiB; encode anything else, as in base64");
  std::optional<SecretKey> key = SecretKey::read(key_file);
  if (const int others = transaction.run("secrets.under_other_key", {key ? key->id() : ""}).at(0).count("secrets")) {
    throw HttpError(409, fmt::format("this coordinator lacks the key of the {} that it has; give it that file with "
                                     "--secrets-key, or if the key is lost, delete them first",
                                     count_of(static_cast<std::size_t>(others), "secret")));
  }
  try {
    if (!key) key = SecretKey::create(key_file);
  } catch (const std::system_error& error) {
    throw HttpError(
        409,
        fmt::format("the coordinator has no key for secrets, and cannot write one ({}); give it one with --secrets-key",
                    error.what()));
  }
  transaction.run("secrets.set", {secret.project, secret.name,
                                  key->seal(secret.value, label_of(secret.project, secret.name)), key->id(), by});
  if (secret.repository.empty()) return;
  require_name("a repository's name", secret.repository);
  transaction.run("secrets.link_repository", {secret.project, secret.repository, true});
}

Variables open_secrets(Database& database, const Shard& shard, const fs::path& key_file) {
  Strings names;
  for (const OpSpec& op : shard.ops) std::ranges::copy(secrets_of(op), std::back_inserter(names));
  const std::string& realm = shard.settings.facts.realm;
  Variables secrets;
  for (const Row& row : database.run("secrets.sealed", {realm, json_param(names)})) {
    const std::string& name = row.text("name");
    try {
      const std::optional<SecretKey> key = SecretKey::read(key_file);
      const auto value = key ? key->open(row.text("sealed"), label_of(realm, name)) : std::nullopt;
      if (!value) throw std::runtime_error(key_file.string() + " is not its key");
      secrets[name] = *value;
    } catch (const std::runtime_error& error) {
      spdlog::error("cannot open the secret {} of {}: {}", name, realm, error.what());
    }
  }
  return secrets;
}

std::string find_realm(Transaction& transaction, const std::string& project, const std::string& repository) {
  const bool is_namesake = lower(project) == lower(repository) || lower(repository).ends_with('/' + lower(project));
  if (is_namesake) transaction.run("secrets.link_repository", {project, repository, false});
  const bool is_linked = !transaction.run("secrets.is_linked", {project, repository}).empty();
  return is_linked ? project : fmt::format("{} (from {})", project, repository);
}

}  // namespace fleet
