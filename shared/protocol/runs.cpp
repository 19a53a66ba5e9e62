#include "shared/protocol/runs.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(Selection, quick, ops, dtypes, archs, benchmarks, only_case);
FLEET_DEFINE_JSON(Placement, pool, no_agent_timeout, idempotency_key, priority);
FLEET_DEFINE_JSON(Source, commit, branch, committed_at, dirty, folder, repository, pull);
FLEET_DEFINE_JSON(BaseChoice, snapshot, config, commit, baseline);
FLEET_DEFINE_JSON(RunRequest, snapshot, config, gpuemu_defaults, overrides, selection, trusted, placement, source,
                  base);
FLEET_DEFINE_JSON(Whereabouts, agent, device, arch, family, card, product, driver);
FLEET_DEFINE_JSON(WaitingCells, cells, reason);
FLEET_DEFINE_JSON(RunReport, id, project, version, status, reason, submitted_by, created_at, seconds, snapshot,
                  rerun_of, revision, notices, waiting, cells, source, base, config, accepted_by, tally, overrides,
                  withheld_overrides, priority);
FLEET_DEFINE_JSON(AttemptLog, cell, op, dtype, arch, attempt, agent, device, outcome, detail, started_at, finished_at,
                  log);
FLEET_DEFINE_JSON(DeviceUse, id, shards, faults, quarantine, quarantine_id);

void to_json(Json& json, const CellReport& value) {
  json = value.result;
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(FLEET_WRITE_MEMBER, id, op, dtype, arch, optional, attempts, ran_on, line))
}

void from_json(const Json& json, CellReport& value) {
  json.get_to(value.result);
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(FLEET_READ_MEMBER, id, op, dtype, arch, optional, attempts, ran_on, line))
}

void to_json(Json& json, const AgentStatus& value) {
  json = value.profile;
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(FLEET_WRITE_MEMBER, connected, last_seen, use, draining, pause, expected))
}

void from_json(const Json& json, AgentStatus& value) {
  json.get_to(value.profile);
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(FLEET_READ_MEMBER, connected, last_seen, use, draining, pause, expected))
}

}  // namespace fleet
