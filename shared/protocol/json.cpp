#include "shared/base/json.hpp"

#include "shared/protocol/agent.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

FLEET_DEFINE_JSON(AgentProfile);
FLEET_DEFINE_JSON(CellResult);
FLEET_DEFINE_JSON(ReportBatch);
FLEET_DEFINE_JSON(RunReport);
FLEET_DEFINE_JSON(RunRequest);
FLEET_DEFINE_JSON(Shard);

void write_json(Json& json, const CellReport& value) {
  json = value.result;
  write_members(json, value);
}

void read_json(const Json& json, CellReport& value) {
  json.get_to(value.result);
  read_members(json, value);
}

void write_json(Json& json, const AgentStatus& value) {
  json = value.profile;
  write_members(json, value);
}

void read_json(const Json& json, AgentStatus& value) {
  json.get_to(value.profile);
  read_members(json, value);
}

}  // namespace fleet
