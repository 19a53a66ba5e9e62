#pragma once

#include <map>

#include "shared/base/files.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// Another of gpufleet's programs: beside this one, else on PATH.
fs::path find_sibling(const std::string& name);

struct PythonDescription {
  std::string executable;
  std::string version;
  Strings packages;
  /// Why there is none.
  std::string error;
  FLEET_MEMBERS(executable, version, packages, error);
};

/// What `fleet-agent --describe` prints.
struct MachineDescription {
  AgentProfile agent;
  Variables absences;
  std::string sandbox_absence;
  std::string sandbox_weakness;
  /// By environment.
  std::map<std::string, PythonDescription> pythons;
  FLEET_MEMBERS(agent, absences, sandbox_absence, sandbox_weakness, pythons);
};

MachineDescription describe_this_machine();
/// Throws what one of our programs said as it failed, as an InputError if it exited with 2.
[[noreturn]] void throw_failure_of(const std::string& program, int exit_code, std::string_view output);

}  // namespace fleet
