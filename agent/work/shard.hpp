#pragma once

#include "agent/trial/cell.hpp"
#include "agent/work/device_health.hpp"
#include "agent/work/reports.hpp"

namespace fleet {

/// Throws as Workspaces::acquire() does.
using CheckOut = std::function<std::shared_ptr<const Workspace>(const Revision&, const Station&)>;

/// What shards share.
struct Machine {
  Machine(Host& own_host, Runners& own_runners, Endpoint own_coordinator, CheckOut own_check_out);

  Host& host;
  Runners& runners;
  Endpoint coordinator;
  CheckOut check_out;
  /// By device id.
  std::map<std::string, DeviceShare> shares;
  std::map<std::string, DeviceHealth> health;
};

/// Runs a shard's cells in order, and reports each. Whatever goes wrong becomes a result; only a stop leaves cells
/// neither reported nor handed back.
void run_shard(const Shard& shard, Machine& machine, Reports& reports, const std::stop_token& stop);

}  // namespace fleet
