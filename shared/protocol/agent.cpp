#include "shared/protocol/agent.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(AgentProfile, name, pool, version, labels, environments, sandboxed, accepts_untrusted, ephemeral,
                  devices);
FLEET_DEFINE_JSON(Enrolment, protocol, session, agent);
FLEET_DEFINE_JSON(SuitePart, tests);
FLEET_DEFINE_JSON(CellAssignment, attempt, op, dtype, earlier_failures, part);
FLEET_DEFINE_JSON(BaseCode, snapshot, settings, ops, fault);
FLEET_DEFINE_JSON(Shard, token, run, device, snapshot, trusted, settings, ops, cells, base);
FLEET_DEFINE_JSON(SyncRequest, session, held, wait_seconds);
FLEET_DEFINE_JSON(SyncReply, granted, revoked, lease_seconds);
FLEET_DEFINE_JSON(AttemptReport, token, attempt, phase, log_offset, log, result, machine_fault, recordings, most_parts);
FLEET_DEFINE_JSON(ReportBatch, session, reports);

}  // namespace fleet
