#include "coordinator/store/demand.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/queues.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostRunsNamed = 10;

struct SharedWait {
  int cells = 0;
  std::set<std::int64_t> runs;
};

using PoolAndArch = std::pair<std::string, std::string>;
using WaitsByReason = std::map<std::string, SharedWait>;

std::map<PoolAndArch, WaitsByReason> explain_queues(Transaction& transaction, const Roster& roster,
                                                    double no_agent_timeout) {
  std::map<PoolAndArch, WaitsByReason> waits;
  std::map<std::string, Loads> loads;
  for (const WaitingQueue& queue : load_waiting_queues(transaction)) {
    if (!loads.contains(queue.pool)) loads[queue.pool] = load_loads(transaction, queue.pool);
    const auto candidates = with_loads(*roster.candidates(queue.pool, queue.demand), loads[queue.pool]);
    const std::string reason = explain_wait(queue, roster.pool(queue.pool), candidates, no_agent_timeout);
    SharedWait& wait = waits[{queue.pool, queue.demand.target}][reason];
    wait.cells += queue.cells;
    wait.runs.insert(queue.run);
  }
  return waits;
}

Json describe_waits(const WaitsByReason& waits) {
  Json all = Json::array();
  for (const auto& [reason, wait] : waits) {
    std::vector<std::int64_t> runs(wait.runs.begin(), wait.runs.end());
    runs.resize(std::min(runs.size(), kMostRunsNamed));
    all.push_back({{"reason", reason}, {"cells", wait.cells}, {"runs", runs}, {"run_count", wait.runs.size()}});
  }
  return all;
}

std::ptrdiff_t count_devices(const Fleet& fleet, const std::string& selector) {
  std::ptrdiff_t devices = 0;
  for (const AgentStatus& agent : fleet) {
    devices += std::ranges::count_if(agent.profile.devices, [&](const Device& device) {
      return takes_work(agent, device) && answers_to({selector}, device);
    });
  }
  return devices;
}

/// What waits now comes first, by how long its last cell will have waited. The last day's troubles rank the rest.
std::tuple<double, double, int> pressure_on(const Row& row, std::ptrdiff_t devices) {
  const double backlog = row.real("seconds") / static_cast<double>(std::max<std::ptrdiff_t>(devices, 1));
  return {row.integer("cells") > 0 ? row.real("oldest_wait") + backlog : 0,
          json_column<std::optional<double>>(row, "p95_wait").value_or(0), row.count("unserved")};
}

}  // namespace

Json load_demand(Transaction& transaction, double no_agent_timeout) {
  const auto roster = load_roster(transaction);
  auto waits = explain_queues(transaction, *roster, no_agent_timeout);
  std::multimap<std::tuple<double, double, int>, Json, std::greater<>> ranked;
  for (const Row& row : transaction.run("usage.demand")) {
    const std::string& pool = row.text("pool");
    const std::string& arch = row.text("arch");
    const std::ptrdiff_t devices = count_devices(roster->pool(pool), arch);
    Json load{{"pool", pool}, {"arch", arch}, {"devices", devices}, {"waits", describe_waits(waits[{pool, arch}])}};
    for (const char* name : {"cells", "seconds", "oldest_wait", "median_wait", "p95_wait", "unserved"})
      load[name] = json_column<Json>(row, name);
    ranked.emplace(pressure_on(row, devices), std::move(load));
  }
  Json archs = Json::array();
  for (auto& [pressure, load] : ranked) archs.push_back(std::move(load));
  const bool is_waited_for = !archs.empty() && archs.front().at("cells") != 0;
  return {{"archs", archs}, {"bottleneck", is_waited_for ? archs.front() : Json()}};
}

}  // namespace fleet
