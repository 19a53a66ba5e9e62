#include "coordinator/metrics/gauges.hpp"

#include "coordinator/metrics/counters.hpp"
#include "coordinator/store/agents.hpp"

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

void add_devices(Metrics& gauges, const Fleet& fleet) {
  gauges.declare_gauge("fleet_devices", "Enrolled devices that are idle, busy, draining or offline");
  for (const AgentStatus& agent : fleet) {
    for (std::size_t i = 0; i < agent.use.size(); ++i) {
      const std::string& arch = agent.profile.devices.at(i).arch;
      const std::string at_work = agent.use[i].shards > 0 ? "busy" : "idle";
      const std::string state = agent.draining ? "draining" : (agent.connected ? at_work : "offline");
      for (const char* each : {"idle", "busy", "draining", "offline"})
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
    const auto [archs, fleet, backlog] = database.transact([](Transaction& transaction) {
      return std::tuple(transaction.run("usage.archs"), load_fleet(transaction, std::nullopt),
                        transaction.run("usage.backlog"));
    });
    add_queues(gauges, archs);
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
