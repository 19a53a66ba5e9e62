#include "coordinator/github/shared_state.hpp"

#include <algorithm>

#include "coordinator/db/json_columns.hpp"

namespace fleet::github {

std::optional<Seconds> time_until(Database& database, const std::string& name) {
  const Rows rows = database.run("github.seconds_until", {name});
  return rows.empty() ? std::nullopt : std::optional(Seconds(rows.front().real("seconds")));
}

void set_time(Database& database, const std::string& name, Seconds from_now) {
  database.run("github.set_time", {name, from_now.count()});
}

void save_repository(Transaction& transaction, const Repository& repository) {
  transaction.run("github.save_repository", {repository.id, json_param(repository)});
}

std::vector<Repository> list_repositories(Database& database, const Settings& settings) {
  std::vector<Repository> repositories;
  for (const Row& row : database.run("github.repositories")) {
    auto repository = json_column<Repository>(row, "facts");
    if (settings.rules_for(repository.name) != nullptr) repositories.push_back(std::move(repository));
  }
  for (const Rules& rules : settings.repositories) {
    const auto is_it = [&](const Repository& known) { return lower(known.name) == rules.name; };
    if (rules.names_one_repository() && std::ranges::none_of(repositories, is_it))
      repositories.push_back({.name = rules.name});
  }
  return repositories;
}

}  // namespace fleet::github
