#include "coordinator/metrics/gauges.hpp"

#include "coordinator/db/counters.hpp"
#include "coordinator/store/roster.hpp"

namespace fleet {
namespace {

void add_queues(Metrics& gauges, const Rows& archs) {
  gauges.declare_gauge("fleet_queued_cells", "Cells that no device holds, by the arch that they ask for");
  gauges.declare_gauge("fleet_queue_oldest_seconds", "The age of the oldest run that has such cells");
  for (const Row& row : archs) {
    gauges.add("fleet_queued_cells", row.real("cells"), {{"arch", row.text("arch")}});
    gauges.add("fleet_queue_oldest_seconds", row.real("oldest_wait"), {{"arch", row.text("arch")}});
  }
}

/// What an autoscaler follows. It counts cells that are running too, or it would end the agents that run them.
void add_unfinished(Metrics& gauges, const Rows& counts) {
  gauges.declare_gauge("fleet_unfinished_cells", "Cells that are queued or running, by pool and the arch they ask for");
  for (const Row& row : counts)
    gauges.add("fleet_unfinished_cells", row.real("cells"), {{"arch", row.text("arch")}, {"pool", row.text("pool")}});
}

std::string state_of(const AgentStatus& agent, const DeviceUse& use) {
  if (!use.quarantine.empty()) return "quarantined";
  if (agent.draining) return "draining";
  if (!agent.connected) return "offline";
  if (!agent.pause.empty()) return "paused";
  return use.shards > 0 ? "busy" : "idle";
}

void add_devices(Metrics& gauges, const Fleet& fleet) {
  gauges.declare_gauge("fleet_devices",
                       "Enrolled devices that are idle, busy, paused, draining, quarantined or offline");
  for (const AgentStatus& agent : fleet) {
    for (std::size_t i = 0; i < agent.use.size() && !agent.profile.on_demand; ++i) {
      const std::string& arch = agent.profile.devices.at(i).arch;
      const std::string state = state_of(agent, agent.use[i]);
      for (const char* each : {"idle", "busy", "paused", "draining", "quarantined", "offline"})
        gauges.add("fleet_devices", each == state ? 1 : 0, {{"arch", arch}, {"state", each}});
      counters().add("fleet_device_faults_total", 0, {{"arch", arch}});
    }
  }
}

void set(Metrics& gauges, const char* name, const char* help, double value) {
  gauges.declare_gauge(name, help);
  gauges.add(name, value);
}

}  // namespace

std::string read_gauges(Database& database) {
  Metrics gauges;
  bool is_up = true;
  try {
    const auto [archs, unfinished, fleet, backlog] = database.transact([](Transaction& transaction) {
      return std::tuple(transaction.run("usage.archs"), transaction.run("usage.unfinished"),
                        load_fleet(transaction, std::nullopt), transaction.run("usage.backlog"));
    });
    add_queues(gauges, archs);
    add_unfinished(gauges, unfinished);
    add_devices(gauges, fleet);
    set(gauges, "fleet_unfinished_runs", "Runs that are queued or running", backlog.at(0).real("runs"));
    set(gauges, "fleet_webhook_lag_seconds", "The age of the oldest delivery that is yet to be handled",
        backlog.at(0).real("webhook_lag"));
    set(gauges, "fleet_outbox_lag_seconds", "The age of the oldest write that GitHub has yet to take",
        backlog.at(0).real("outbox_lag"));
  } catch (const DatabaseError&) {
    is_up = false;
  }
  set(gauges, "fleet_database_up", "Whether the database answered this scrape", is_up ? 1 : 0);
  return gauges.text();
}

}  // namespace fleet
