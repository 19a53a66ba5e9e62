#include "coordinator/slurm/settings.hpp"

#include <fmt/core.h>

#include "shared/arch/selector.hpp"
#include "shared/config/limits.hpp"
#include "shared/config/reader.hpp"
#include "shared/http/client.hpp"

namespace fleet::slurm {
namespace {

std::string as_kind_name(const Node& node) {
  std::string name = as_name(node);
  const auto is_plain = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '_'; };
  if (name.size() > 40 || !std::ranges::all_of(name, is_plain))
    node.fail("'name' must be up to 40 letters, digits, '-' and '_'");
  return name;
}

std::vector<Api> apis_of(Vendor vendor) {
  if (vendor == Vendor::nvidia) return {Api::cuda, Api::opencl};
  if (vendor == Vendor::amd) return {Api::hip, Api::opencl};
  return vendor == Vendor::intel ? std::vector{Api::level_zero, Api::opencl} : std::vector{Api::opencl};
}

Device as_device(const Node& node) {
  const std::string text = as_string(node);
  const std::string selector = located(node, [&] { return canonical_selector(text); });
  const std::vector<Arch> arches = selector == kNativeSelector ? std::vector<Arch>{} : arches_of(selector);
  if (arches.size() != 1) node.fail("'arch' must be one arch or card, such as sm_90 or H100, and not a family");
  const Arch& arch = arches.front();
  Device device = describe_device(arch.vendor == Vendor::cpu ? "cpu" : "gpu", arch.name, selector);
  device.apis = apis_of(arch.vendor);
  return device;
}

Strings as_words(const Node& node) {
  if (node.kind != Node::Kind::array) fail_type(node, "a list of words");
  Strings words;
  for (const Node& word : node.children) words.push_back(as_string(word));
  return words;
}

Kind as_kind(const Node& node) {
  const Table table(&node, "[[agents]]",
                    {"name", "arch", "sbatch", "max_agents", "pool", "labels", "environments", "accept_untrusted",
                     "setup", "command", "idle_seconds", "seconds_per_agent", "max_pending_seconds", "memory_gb"});
  Kind kind{.name = as_kind_name(table.require("name")), .max_agents = as_positive_count(table.require("max_agents"))};
  AgentProfile& profile = kind.profile;
  profile = {.name = "slurm:" + kind.name, .devices = {as_device(table.require("arch"))}, .on_demand = true};
  table.read("memory_gb", profile.devices.front().memory_bytes,
             [](const Node& size) { return as_integer(size, 1) * 1'000'000'000; });
  table.read("pool", profile.pool, as_name);
  table.read("labels", profile.labels, as_strings);
  table.read("environments", profile.environments, as_strings);
  table.read("accept_untrusted", profile.accepts_untrusted, as_boolean);
  profile.sandboxed = profile.accepts_untrusted;
  table.read("sbatch", kind.sbatch, as_words);
  table.read("setup", kind.setup, as_string);
  table.read("command", kind.command, as_words);
  if (kind.command.empty()) table.require("command").fail("'command' must name a program");
  table.read("idle_seconds", kind.idle_seconds, as_seconds);
  table.read("seconds_per_agent", kind.seconds_per_agent, as_seconds);
  table.read("max_pending_seconds", kind.max_pending_seconds, as_seconds);
  return kind;
}

}  // namespace

Settings parse_settings(std::string_view text, const std::string& file_name) {
  const Node document = parse_document(text, file_name);
  const Table table(&document, "the Slurm settings", {"url", "poll_seconds", "agents"});
  const Node& url = table.require("url");
  const Endpoint coordinators{join(as_strings(url), ",")};
  Settings settings{join(located(url, [&] { return coordinators.urls(); }), ",")};
  table.read("poll_seconds", settings.poll, [](const Node& node) {
    if (as_seconds(node) > 15) node.fail("'poll_seconds' may be 15 at most");
    return Seconds(as_seconds(node));
  });
  const Node& kinds = table.require("agents");
  if (kinds.kind != Node::Kind::array || kinds.children.empty())
    kinds.fail("'agents' must be a list of tables, each headed [[agents]]");
  for (const Node& entry : kinds.children) {
    Kind kind = as_kind(entry);
    if (std::ranges::count(settings.kinds, kind.name, &Kind::name) > 0)
      entry.fail(fmt::format("two kinds of agent are named '{}'", kind.name));
    settings.kinds.push_back(std::move(kind));
  }
  return settings;
}

Settings load_settings(const fs::path& file) {
  if (!fs::is_regular_file(file)) throw InputError(fmt::format("the Slurm settings {} are not a file", file.string()));
  return parse_settings(read_config_file(file), file);
}

}  // namespace fleet::slurm
