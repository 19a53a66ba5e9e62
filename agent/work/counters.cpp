#include "agent/work/counters.hpp"

#include "shared/base/names.hpp"
#include "shared/judge/status.hpp"

namespace fleet {
namespace {

struct AgentMetrics : Metrics {
  AgentMetrics() {
    declare_gauge("fleet_agent_connected", "Whether the agent holds a lease");
    declare_gauge("fleet_agent_device_info", "1 for each device that it offers");
    declare_gauge("fleet_agent_shards", "Shards at work on a device");
    declare_counter("fleet_agent_cells_total", "Cells, and parts of suites, that it has reported, by status");
    declare_counter("fleet_agent_machine_faults_total", "Attempts that the machine spoiled");
    declare_counter("fleet_agent_lost_leases_total", "Leases that ran out, or that the coordinator ended");
    declare_histogram("fleet_agent_cell_duration_seconds", "What a cell took, without its waits", work_buckets());
    for (const char* name : {"fleet_agent_connected", "fleet_agent_lost_leases_total"}) add(name, 0);
    for (const std::string& status : all_names<CellStatus>()) {
      if (is_final(parse_name<CellStatus>("status", status))) add("fleet_agent_cells_total", 0, {{"status", status}});
    }
  }
};

}  // namespace

Metrics& agent_metrics() {
  static AgentMetrics metrics;
  return metrics;
}

}  // namespace fleet
