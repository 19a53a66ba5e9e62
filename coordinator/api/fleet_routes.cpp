// Routes for those who watch over the machines.

#include <limits>

#include "coordinator/api/route.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/agents.hpp"
#include "coordinator/store/demand.hpp"
#include "coordinator/store/invitations.hpp"
#include "coordinator/store/quarantines.hpp"

namespace fleet {
namespace {

std::string pool_of(const Call& call) {
  return call.query("pool").value_or(kDefaultPool);
}

Response show_agents(const Call& call) {
  return json_response({{"agents", call.database.transact(load_fleet, call.query("pool"))}});
}

Response forget(const Call& call) {
  const std::string& name = call.path_values.at(0);
  call.change("agent.forget", pool_of(call) + "/" + name,
              [&](Transaction& transaction) { forget_agent(transaction, pool_of(call), name); });
  return json_response(Json::object());
}

template <bool Draining>
Response drain(const Call& call) {
  const std::string& name = call.path_values.at(0);
  call.change(Draining ? "agent.drain" : "agent.resume", pool_of(call) + "/" + name,
              [&](Transaction& transaction) { set_draining(transaction, pool_of(call), name, Draining); });
  return json_response(Json::object());
}

Response invite(const Call& call) {
  const auto invitation = call.json().get<Invitation>();
  const std::string secret = call.database.transact(invite_agent, invitation, call.actor());
  return json_response({{"invitation", secret}, {"id", invitation_id(secret)}}, 201);
}

Response show_invitations(const Call& call) {
  return json_response({{"invitations", call.database.transact(list_invitations, call.query("pool"))}});
}

Response uninvite(const Call& call) {
  call.database.transact(revoke_invitation, call.path_values.at(0), call.actor());
  return json_response(Json::object());
}

Response list_quarantines(const Call& call) {
  return json_response({{"quarantines", call.database.transact(load_quarantines)}});
}

Response quarantine(const Call& call) {
  const auto ailment = call.json().get<Ailment>();
  call.database.transact([&](Transaction& transaction) {
    const LockedAgent agent = lock_agent(transaction, pool_of(call), call.path_values.at(0));
    if (agent.profile.on_demand) throw HttpError(409, "that is no machine, but a kind of them; drain it instead");
    quarantine_device(transaction, agent.id, agent.profile, ailment, Suspects::none, call.actor());
  });
  return list_quarantines(call);
}

Response release(const Call& call) {
  call.database.transact(release_quarantine, call.path_number(0, "a quarantine's id"), call.actor());
  return list_quarantines(call);
}

Response list_audit(const Call& call) {
  return document_response(call, "audit.list",
                           {call.query_id("before").value_or(std::numeric_limits<std::int64_t>::max()),
                            call.query_number("limit", 100, 1000), call.query("actor"), call.query("action")});
}

Response usage(const Call& call) {
  return json_response(call.database.transact([&](Transaction& transaction) {
    Json reply = load_demand(transaction, call.settings.no_agent_timeout);
    reply["devices"] = json_column<Json>(transaction.run("usage.devices").at(0), "devices");
    return reply;
  }));
}

}  // namespace

Routes fleet_routes() {
  return {{"GET", "/agents", Role::reader, show_agents},
          {"GET", "/usage", Role::reader, usage},
          {"POST", "/agents/{name}/drain", Role::admin, drain<true>},
          {"POST", "/agents/{name}/resume", Role::admin, drain<false>},
          {"POST", "/agents/{name}/quarantine", Role::admin, quarantine},
          {"DELETE", "/agents/{name}", Role::admin, forget},
          {"POST", "/invitations", Role::admin, invite},
          {"GET", "/invitations", Role::admin, show_invitations},
          {"DELETE", "/invitations/{id}", Role::admin, uninvite},
          {"GET", "/quarantines", Role::reader, list_quarantines},
          {"DELETE", "/quarantines/{id}", Role::admin, release},
          {"GET", "/audit", Role::admin, list_audit}};
}

}  // namespace fleet
