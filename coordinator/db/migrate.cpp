#include "coordinator/db/migrate.hpp"

#include <fmt/core.h>

#include "shared/base/embedded.hpp"
#include "shared/base/error.hpp"

namespace fleet {

namespace embedded {
std::span<const EmbeddedFile> migrations();
}

namespace {

/// False once there is none left.
bool apply_next(Transaction& transaction) {
  const auto migrations = embedded::migrations();
  transaction.run("schema.lock");
  transaction.run("schema.prepare");
  const Row state = transaction.run("schema.state").front();
  if (state.text("encoding") != "UTF8") {
    throw InputError("the database's encoding is " + state.text("encoding") + "; create it with ENCODING 'UTF8'");
  }
  const auto applied = static_cast<std::size_t>(state.integer("version"));
  if (applied > migrations.size()) {
    throw InputError(fmt::format("the database has schema version {}, and this coordinator knows only {}; upgrade it",
                                 applied, migrations.size()));
  }
  if (applied == migrations.size()) return false;
  transaction.run_script(std::string(migrations[applied].text));
  transaction.run("schema.record", {applied + 1, std::string(migrations[applied].name)});
  return true;
}

}  // namespace

void migrate(Database& database) {
  while (database.transact(apply_next)) {
  }
}

}  // namespace fleet
