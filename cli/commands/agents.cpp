#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/fleet_view.hpp"
#include "cli/commands/outcome.hpp"
#include "cli/local/machine.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

std::string describe_trust(const AgentProfile& agent) {
  if (!agent.sandboxed) return "none, trusted work only";
  return agent.accepts_untrusted ? "takes untrusted work" : "trusted work only";
}

TableRow row_of(const AgentStatus& agent, const Device& device) {
  const auto found = std::ranges::find(agent.use, device.id, &DeviceUse::id);
  const DeviceUse use = found != agent.use.end() ? *found : DeviceUse{};
  return {agent.profile.name,
          agent.profile.pool,
          agent.connected ? Styled("connected", Tone::good) : Styled("last seen " + agent.last_seen, Tone::doubtful),
          device.id,
          device.arch,
          device.product,
          fmt::format("{:.0f} GB", static_cast<double>(device.memory_bytes) / 1e9),
          fmt::format("{}/{}", use.shards, device.slots + device.lookahead),
          std::to_string(use.faults),
          describe_trust(agent.profile),
          join(agent.profile.labels, ",")};
}

}  // namespace

std::vector<AgentStatus> find_agents(const Options& options, const std::string& pool) {
  if (!is_remote(options)) return {{describe_this_machine().agent, true}};
  return Coordinator(options).api().get(pool.empty() ? "/agents" : "/agents?pool=" + url_encode(pool)).at("agents");
}

int show_agents(const Options& options) {
  if (!options.forget.empty()) {
    const std::string pool = options.pool.empty() ? kDefaultPool : options.pool;
    Coordinator(Coordinator::Kind::remote, options)
        .api()
        .exchange("DELETE", fmt::format("/agents/{}?pool={}", url_encode(options.forget), url_encode(pool)));
  }
  const std::vector<AgentStatus> agents = find_agents(options, options.pool);
  if (options.json) {
    print_json({{"agents", agents}});
    return kExitPassed;
  }
  std::vector<TableRow> rows{
      {"AGENT", "POOL", "STATE", "DEVICE", "ARCH", "MODEL", "MEMORY", "SHARDS", "FAULTS", "SANDBOX", "LABELS"}};
  for (const AgentStatus& agent : agents) {
    for (const Device& device : agent.profile.devices) rows.push_back(row_of(agent, device));
  }
  emit(STDOUT_FILENO, agents.empty() ? "No agent is enrolled.\n" : Painter::for_descriptor(STDOUT_FILENO).table(rows));
  return kExitPassed;
}

}  // namespace fleet
