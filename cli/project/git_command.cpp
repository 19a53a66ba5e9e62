#include "cli/project/git_command.hpp"

#include <fmt/core.h>

#include "shared/base/error.hpp"

namespace fleet {

Captured git(const fs::path& directory, const Strings& arguments, const Variables& more) {
  // A git hook that calls us passes these on, and they would point every submodule at the outer repository.
  Variables variables = current_variables();
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"})
    variables.erase(name);
  for (const auto& [name, value] : more) variables[name] = value;
  Command command{.argv = {"git"}, .variables = variables, .directory = directory};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return capture(command);
}

std::string git_output(const fs::path& directory, const Strings& arguments, const Variables& more) {
  Captured result = git(directory, arguments, more);
  if (!result.status.ok()) throw InputError(fmt::format("git failed in {}: {}", directory.string(), trim(result.err)));
  return std::move(result.out);
}

}  // namespace fleet
