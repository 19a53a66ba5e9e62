#include "cli/local/machine.hpp"

#include "shared/base/json.hpp"
#include "shared/base/process.hpp"

namespace fleet {

fs::path find_sibling(const std::string& name) {
  if (const auto beside = find_program(own_executable().parent_path() / name)) return *beside;
  if (const auto on_path = find_program(name)) return *on_path;
  throw std::runtime_error(name + " is neither beside fleetctl nor on PATH");
}

MachineDescription describe_this_machine() {
  const Captured agent = capture({.argv = {find_sibling("fleet-agent"), "--describe"}});
  if (!agent.status.ok()) throw_failure_of("fleet-agent", agent.status.code, agent.err);
  return parse_json(agent.out).get<MachineDescription>();
}

void throw_failure_of(const std::string& program, int exit_code, std::string_view output) {
  constexpr std::string_view kPrefix = "error: ";
  const auto last_error = ("\n" + std::string(output)).rfind("\n" + std::string(kPrefix));
  const std::string cause(trim(last_error != std::string::npos ? output.substr(last_error + kPrefix.size()) : output));
  const std::string message = cause.empty() ? program + " ended unexpectedly" : program + ": " + abridged(cause, 3000);
  if (exit_code == 2) throw InputError(message);
  throw std::runtime_error(message);
}

}  // namespace fleet
