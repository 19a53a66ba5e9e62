#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "cli/local/machine.hpp"
#include "shared/base/json.hpp"
#include "shared/base/process.hpp"

namespace fleet {

int prune_local(const PruneArgs& args, const Console& console) {
  Command command{.argv = {find_sibling("fleet-coordinator"), "--log-level=warn", "prune"},
                  .variables = current_variables()};
  for (const char* of_a_fleet : {"FLEET_DATABASE_URL", "FLEET_KEEP_DAYS"}) command.variables->erase(of_a_fleet);
  if (args.keep_days) command.argv.push_back(fmt::format("--keep-days={}", *args.keep_days));
  if (args.keep_files_days) command.argv.push_back(fmt::format("--keep-files-days={}", *args.keep_files_days));
  const Captured pruned = capture(command);
  if (!pruned.status.ok()) throw_failure_of("fleet-coordinator", pruned.status.code, pruned.err);
  answer(console, {{"message", std::string(trim(pruned.out))}}, pruned.out);
  return kExitPassed;
}

}  // namespace fleet
