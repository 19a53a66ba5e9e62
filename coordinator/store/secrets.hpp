#pragma once

#include "coordinator/db/database.hpp"
#include "shared/base/files.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

struct NewSecret {
  std::string project;
  std::string name;
  std::string value;
  /// On GitHub, as "owner/name". From now on its runs are the project's own. May be empty.
  std::string repository;
  FLEET_MEMBERS(project, name, value, repository);
};

/// The first one creates the key's file. Throws InputError for a bad one, and a 409 if others have another key.
void set_secret(Transaction& transaction, const NewSecret& secret, const fs::path& key_file, const std::string& by);
/// Those that a trusted shard's ops name, as far as they are set and can be opened.
Variables open_secrets(Database& database, const Shard& shard, const fs::path& key_file);

/// Whose files and secrets a run from GitHub has. Any repository can write any project's name into its config, so it
/// has the project's only if that is named after it or was linked to it.
std::string find_realm(Transaction& transaction, const std::string& project, const std::string& repository);

}  // namespace fleet
