#include "agent/system/settings.hpp"

#include "agent/system/machine.hpp"
#include "shared/config/limits.hpp"
#include "shared/config/reader.hpp"

namespace fleet {
namespace {

std::string as_path(const Node& node, const fs::path& folder) {
  const std::string text = as_string(node);
  if (text.starts_with("~/")) return get_env("HOME").value_or("") + text.substr(1);
  return (folder / text).lexically_normal();
}

EnvironmentSettings as_environment(const Node& node, const fs::path& folder) {
  const Table table(&node, "an environment", {"python", "variables"});
  EnvironmentSettings environment;
  table.read("python", environment.python, [&](const Node& python) {
    return as_string(python).find('/') == std::string::npos ? as_string(python) : as_path(python, folder);
  });
  table.read("variables", environment.variables, as_variables);
  return environment;
}

std::int64_t as_bytes(const Node& node, std::int64_t unit) {
  constexpr double kMostUnits = 1e6;
  if (as_non_negative(node) > kMostUnits) node.fail("'" + node.key + "' may be 1000000 at most");
  return static_cast<std::int64_t>(as_non_negative(node) * static_cast<double>(unit));
}

SandboxLimits as_limits(const Node* node) {
  const Table table(node, "[untrusted_limits]", {"memory_gb", "processes", "disk_gb", "output_mb"});
  const auto in = [](std::int64_t unit) {
    return [unit](const Node& size) {
      if (as_bytes(size, unit) == 0) size.fail("'" + size.key + "' must be above 0");
      return as_bytes(size, unit);
    };
  };
  SandboxLimits limits{.memory_bytes = usable_memory() / 2};
  table.read("memory_gb", limits.memory_bytes, in(kGigabyte));
  table.read("processes", limits.processes, as_positive_count);
  table.read("disk_gb", limits.disk_bytes, in(kGigabyte));
  table.read("output_mb", limits.output_bytes, in(kMegabyte));
  return limits;
}

/// One that cannot be run would have every device quarantined.
Strings as_health_command(const Node& node, const fs::path& folder) {
  Strings argv = as_strings(node);
  if (argv.empty()) node.fail("'health_command' is empty; leave it out to have none");
  if (argv.front().find('/') != std::string::npos) argv.front() = as_path(as_items(node).front(), folder);
  if (!find_program(argv.front()))
    node.fail("'" + argv.front() + "' is not a program; give a program and its arguments as a list");
  return argv;
}

}  // namespace

AgentSettings parse_agent_settings(std::string_view bytes, const fs::path& file) {
  const Node document = parse_document(bytes, file);
  const fs::path folder = fs::absolute(file).parent_path();
  const Table table(
      &document, "an agent's config",
      {"name", "pool", "labels", "devices", "gpu_slots", "gpu_lookahead", "cpu_slots", "sandbox", "accept_untrusted",
       "share", "environments", "untrusted_limits", "cache_gb", "min_free_gb", "health_command"});
  const auto as_names = [](const Node& list) { return as_set(list, as_name); };
  const auto as_slots = [](const Node& node) { return static_cast<int>(as_integer(node, 1, 1024)); };
  AgentSettings settings{.name = host_name()};
  table.read("name", settings.name, as_name);
  table.read("pool", settings.pool, as_name);
  table.read("labels", settings.labels, as_names);
  table.read("devices", settings.devices, as_names);
  if (const Node* devices = table.find("devices"); devices != nullptr && settings.devices.empty()) {
    devices->fail("'devices' is empty; leave it out to offer every device");
  }
  table.read("gpu_slots", settings.gpu_slots, as_slots);
  table.read("gpu_lookahead", settings.gpu_lookahead,
             [](const Node& node) { return static_cast<int>(as_integer(node, 0, 1024)); });
  table.read("cpu_slots", settings.cpu_slots, as_slots);
  table.read("sandbox", settings.sandbox, as_boolean);
  table.read("accept_untrusted", settings.accept_untrusted, as_boolean);
  table.read("share", settings.share, [&](const Node& list) {
    return as_set(list, [&](const Node& item) {
      std::string path = as_path(item, folder);
      if (!fs::exists(path)) item.fail("'" + path + "' does not exist");
      return path;
    });
  });
  settings.untrusted_limits = as_limits(table.find("untrusted_limits"));
  const auto as_gigabytes = [](const Node& node) { return as_bytes(node, kGigabyte); };
  table.read("cache_gb", settings.cache_bytes, as_gigabytes);
  table.read("min_free_gb", settings.least_free_bytes, as_gigabytes);
  table.read("health_command", settings.health_command,
             [&](const Node& node) { return as_health_command(node, folder); });
  if (const Node* environments = table.find("environments")) {
    for (const Node& entry : as_entries(*environments))
      settings.environments[entry.key] = as_environment(entry, folder);
  }
  return settings;
}

AgentSettings load_agent_settings(const fs::path& file) {
  const fs::path path = file.empty() ? fleet_home() / "agent.toml" : file;
  const bool exists = fs::exists(path);
  if (!exists && !file.empty()) throw InputError("the agent's config " + file.string() + " does not exist");
  AgentSettings settings = parse_agent_settings(exists ? read_config_file(path) : "", path);
  if (const auto python = get_env("FLEET_PYTHON")) settings.environments[kDefaultEnvironment].python = *python;
  return settings;
}

}  // namespace fleet
