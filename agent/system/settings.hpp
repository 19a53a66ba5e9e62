#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/system/limits.hpp"
#include "shared/base/environment.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

struct EnvironmentSettings {
  /// Empty: the first python3 on PATH that has numpy, or else the first.
  std::string python;
  Variables variables;
};

/// What a machine's owner decides, in agent.toml.
struct AgentSettings {
  std::string name;
  std::string pool = kDefaultPool;
  Strings labels;
  /// Ids, UUIDs or "gpu". Empty: all.
  Strings devices;
  int gpu_slots = 2;
  int gpu_lookahead = 2;
  /// Unset: by the number of cores.
  std::optional<int> cpu_slots;
  bool sandbox = true;
  bool accept_untrusted = false;
  /// More paths that the sandbox may read.
  Strings share;
  std::map<std::string, EnvironmentSettings> environments{{kDefaultEnvironment, {}}};
  SandboxLimits untrusted_limits;
  std::int64_t cache_bytes = 20 * kGigabyte;
  /// Unset: by the size of the disk.
  std::optional<std::int64_t> least_free_bytes;
  /// A program and its arguments, to which a device's id is added. May be empty.
  Strings health_command;
  /// A secret is the agent's own variable of that name. Only for the agent of a local run.
  bool has_own_secrets = false;
};

/// Throws InputError naming the file and line.
AgentSettings parse_agent_settings(std::string_view bytes, const fs::path& file);
/// From `file`, or if that is empty, from agent.toml in FLEET_HOME where there is one. FLEET_PYTHON is applied.
AgentSettings load_agent_settings(const fs::path& file);

}  // namespace fleet
