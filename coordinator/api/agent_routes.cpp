// Routes that agents call.

#include "coordinator/api/route.hpp"
#include "coordinator/db/events.hpp"
#include "coordinator/store/invitations.hpp"
#include "coordinator/store/leases.hpp"
#include "coordinator/store/results.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

AgentKey key_of(const Call& call, const std::string& session) {
  return {sha256(session), call.caller.credential};
}

std::string session_in(const Json& body) {
  return member_or<std::string>(body, "session", "");
}

Response join_fleet(const Call& call) {
  const TokenScope scope = call.database.transact(redeem_invitation, call.json().get<JoinRequest>(), call.head.peer);
  return json_response({{"name", scope.agent}, {"pool", scope.pool}});
}

Response enrol(const Call& call) {
  // The version is read alone, since another one's profile might not parse.
  const Json body = call.json();
  require_protocol(member_or(body, "protocol", 0));
  const auto enrolment = body.get<Enrolment>();
  const AgentProfile& agent = enrolment.agent;
  if (enrolment.session.size() < 16) throw InputError("a session must be a secret of at least 16 characters");
  call.caller.scope.require_pool(agent.pool);
  call.caller.scope.require_agent(agent.name);
  call.database.transact([&](Transaction& transaction) {
    if (enrol_agent(transaction, agent, key_of(call, enrolment.session), call.settings.lease_seconds))
      audit(transaction, call.actor(), "agent.enrol", agent.pool + "/" + agent.name);
  });
  return json_response({{"lease_seconds", call.settings.lease_seconds}});
}

Response sync(const Call& call) {
  const auto request = call.json().get<SyncRequest>();
  return sync_agent(call.database, call.dispatcher, key_of(call, request.session), request, call.settings.lease_seconds,
                    call.settings.secrets_key, call.again);
}

std::string topic_of_session(const Strings& /*path_values*/, const std::string& body) {
  return session_topic(sha256(body.empty() ? "" : session_in(parse_json(body))));
}

Response report(const Call& call) {
  const auto batch = call.json().get<ReportBatch>();
  return json_response({{"ignored", record_reports(call.database, key_of(call, batch.session), batch, call.actor())}});
}

Response leave(const Call& call) {
  call.database.transact(dismiss_agent, key_of(call, session_in(call.json())));
  return json_response(Json::object());
}

}  // namespace

Routes agent_routes() {
  return {{"POST", "/agent/join", std::nullopt, join_fleet, std::size_t{4} << 10U},
          {"POST", "/agent/enrol", Role::agent, enrol},
          {.method = "POST", .path = "/agent/sync", .role = Role::agent, .handle = sync, .topic = topic_of_session},
          {"POST", "/agent/reports", Role::agent, report, std::size_t{64} << 20U},
          {"POST", "/agent/leave", Role::agent, leave}};
}

}  // namespace fleet
