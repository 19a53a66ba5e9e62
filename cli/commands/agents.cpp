#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "cli/local/machine.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

std::string describe_trust(const AgentProfile& agent) {
  if (!agent.sandboxed) return "none, trusted work only";
  return agent.accepts_untrusted ? "takes untrusted work" : "trusted work only";
}

Styled describe_state(const AgentStatus& agent, const DeviceUse& use) {
  if (!use.quarantine.empty()) return {"quarantined", Tone::bad};
  const bool is_there = agent.connected || agent.profile.on_demand;
  if (!is_there) return {"last seen " + agent.last_seen, Tone::doubtful};
  if (agent.draining) return {"draining", Tone::doubtful};
  const std::string news = agent.pause.empty() ? "" : ": " + agent.pause;
  if (agent.profile.on_demand) return {"on demand" + news, agent.expected ? Tone::good : Tone::doubtful};
  return news.empty() ? Styled("connected", Tone::good) : Styled("paused" + news, Tone::doubtful);
}

int invite(const PoolChoice& args, const Console& console) {
  Coordinator coordinator(Coordinator::Kind::remote, console);
  const Json reply = coordinator.api().post("/invitations", {{"pool", args.pool_or_default()}});
  return answer(console, reply, printable(reply.at("invitation").get<std::string>()) + '\n');
}

TableRow row_of(const AgentStatus& agent, const Device& device) {
  const auto found = std::ranges::find(agent.use, device.id, &DeviceUse::id);
  const DeviceUse use = found != agent.use.end() ? *found : DeviceUse{};
  return {agent.profile.name,
          agent.profile.pool,
          describe_state(agent, use),
          device.id,
          device.arch,
          device.product,
          fmt::format("{:.0f} GB", static_cast<double>(device.memory_bytes) / 1e9),
          fmt::format("{}/{}", use.shards, device.slots + device.lookahead),
          std::to_string(use.faults),
          describe_trust(agent.profile),
          join(agent.profile.labels, ",")};
}

/// Empty if no cell waits for a device of that pool.
std::string describe_bottleneck(const AgentsArgs& args, const Console& console) {
  if (!is_remote(args) || console.json) return {};
  const Json load = Coordinator(args, console).api().get("/usage").value("bottleneck", Json());
  if (load.is_null() || (!args.pool.empty() && load.at("pool") != args.pool)) return {};
  return printable(fmt::format("\nThe bottleneck is {} in pool {}: {} queued for {}.\n",
                               load.at("arch").get<std::string>(), load.at("pool").get<std::string>(),
                               count_of(load.at("cells").get<std::size_t>(), "cell"),
                               count_of(load.at("devices").get<std::size_t>(), "device")));
}

}  // namespace

std::vector<AgentStatus> find_agents(const CoordinatorChoice& choice, const std::string& pool, const Console& console) {
  if (!is_remote(choice)) return {{describe_this_machine().agent, true}};
  return Coordinator(choice, console)
      .api()
      .get(pool.empty() ? "/agents" : "/agents?pool=" + url_encode(pool))
      .at("agents");
}

int show_agents(const AgentsArgs& args, const Console& console) {
  if (args.invite) return invite(args, console);
  const std::string pool = url_encode(args.pool_or_default());
  for (const auto& [name, method, action] :
       {std::tuple{args.drain, "POST", "/drain"}, {args.resume, "POST", "/resume"}, {args.forget, "DELETE", ""}}) {
    if (!name.empty())
      Coordinator(Coordinator::Kind::remote, console)
          .api()
          .exchange(method, fmt::format("/agents/{}{}?pool={}", url_encode(name), action, pool));
  }
  const std::vector<AgentStatus> agents = find_agents(args, args.pool, console);
  std::vector<TableRow> rows{
      {"AGENT", "POOL", "STATE", "DEVICE", "ARCH", "MODEL", "MEMORY", "SHARDS", "FAULTS", "SANDBOX", "LABELS"}};
  std::string unusable;
  for (const AgentStatus& agent : agents) {
    for (const Device& device : agent.profile.devices) {
      rows.push_back(row_of(agent, device));
      for (const UnusableGpu& gpu : device.unusable_gpus)
        unusable += printable(fmt::format("On {}, {}", agent.profile.name, gpu.cause)) + '\n';
    }
  }
  const std::string table =
      agents.empty() ? "No agent is enrolled.\n" : Painter::for_descriptor(STDOUT_FILENO).table(rows);
  return answer(console, {{"agents", agents}}, table + unusable + describe_bottleneck(args, console));
}

}  // namespace fleet
