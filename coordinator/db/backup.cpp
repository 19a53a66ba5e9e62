#include "coordinator/db/backup.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "coordinator/db/postgres_programs.hpp"
#include "shared/base/error.hpp"
#include "shared/base/process.hpp"

namespace fleet {
namespace {

fs::path find_client(const std::string& name, bool is_private) {
  const auto on_path = find_program(name);
  // The one on PATH may be older than a private server, and would refuse it.
  if (on_path && !is_private) return *on_path;
  for (const fs::path& folder : find_postgres_programs()) {
    if (fs::exists(folder / name)) return folder / name;
  }
  if (on_path) return *on_path;
  throw InputError(name + " is not installed; it comes with Postgres's client programs");
}

bool is_empty(Database& database) {
  return database.run("schema.count_tables").at(0).count("tables") == 0;
}

Captured run_client(const Database& database, Strings argv, const std::stop_token& stop) {
  constexpr std::string_view kOwnDescriptor = "/proc/self/fd/";
  argv.emplace_back("--no-password");
  Variables variables = connection_variables(database.url());
  variables.merge(current_variables());
  argv.front() = find_client(argv.front(), variables["PGHOST"].starts_with(kOwnDescriptor));
  Command command{.argv = std::move(argv), .variables = variables, .ends_with_parent = true};
  // A private Postgres is reached through a folder that this process holds open.
  if (const std::string& host = variables["PGHOST"]; host.starts_with(kOwnDescriptor)) {
    const int folder = std::stoi(host.substr(kOwnDescriptor.size()));
    command.descriptors[folder] = folder;
  }
  return capture(std::move(command), {}, stop);
}

}  // namespace

void back_up(Database& database, const fs::path& file, const std::stop_token& stop) {
  if (is_empty(database))
    throw InputError("the database is empty; name the fleet's with --database or FLEET_DATABASE_URL");
  if (fs::exists(file) && !fs::is_regular_file(file)) throw InputError(file.string() + " is not a plain file");
  const fs::path partial = fmt::format("{}.{}.partial", fs::absolute(file).string(), getpid());
  // It holds every project's code.
  const Fd created(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                   "cannot write " + file.string());
  try {
    const Captured done = run_client(
        database, {"pg_dump", "--format=custom", "--exclude-table-data=compiled", "--file=" + partial.string()}, stop);
    if (!done.status.ok()) throw std::runtime_error("no backup was made: " + done.err);
    fs::rename(partial, file);
  } catch (...) {
    fs::remove(partial);
    throw;
  }
}

void restore(Database& database, const fs::path& file, const std::stop_token& stop) {
  if (!fs::is_regular_file(file)) throw InputError(file.string() + " is not a file");
  if (!is_empty(database))
    throw InputError("the database is not empty; restore into a new one, before any coordinator has used it");
  const Captured done = run_client(database,
                                   {"pg_restore", "--single-transaction", "--no-owner", "--no-privileges",
                                    "--no-comments", "--format=custom", "--dbname=", fs::absolute(file)},
                                   stop);
  if (!done.status.ok()) throw InputError(fmt::format("nothing was restored from {}: {}", file.string(), done.err));
  database.run("schema.analyse");
}

}  // namespace fleet
