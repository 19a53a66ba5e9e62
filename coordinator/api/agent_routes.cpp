#include <fmt/core.h>

#include <algorithm>

#include "coordinator/api/route.hpp"
#include "coordinator/db/events.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/leases.hpp"
#include "coordinator/store/results.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

Response enrol(const Call& call) {
  // The version is read alone, since another one's profile might not parse.
  const Json body = call.json();
  int protocol = 0;
  read_member(body, "protocol", protocol);
  if (protocol != kAgentProtocol) {
    throw InputError(
        fmt::format("the agent speaks protocol {}, and this coordinator speaks {}", protocol, kAgentProtocol));
  }
  const auto enrolment = body.get<Enrolment>();
  call.database.transact([&](Transaction& transaction) {
    enrol_agent(transaction, enrolment.agent, {enrolment.session, call.caller.credential}, call.settings.lease_seconds);
  });
  return json_response({{"lease_seconds", call.settings.lease_seconds}});
}

Response sync(const Call& call) {
  const auto request = call.json().get<SyncRequest>();
  const double lease = call.settings.lease_seconds;
  const SyncReply reply =
      sync_agent(call.database, {request.session, call.caller.credential}, request.held, lease, !call.again);
  Response response = json_response(reply);
  // Short enough that an agent can lose a reply and still renew in time.
  if (reply.granted.empty() && reply.revoked.empty())
    response.hold = Seconds(std::min(request.wait_seconds, lease / 4));
  return response;
}

Response report(const Call& call) {
  const auto batch = call.json().get<ReportBatch>();
  const int ignored = call.database.transact([&](Transaction& transaction) {
    return record_reports(transaction, {batch.session, call.caller.credential}, batch.reports);
  });
  return json_response({{"ignored", ignored}});
}

Response leave(const Call& call) {
  AgentKey key{.credential = call.caller.credential};
  read_member(call.json(), "session", key.session);
  call.database.transact([&](Transaction& transaction) { dismiss_agent(transaction, key); });
  return json_response(Json::object());
}

Response list(const Call& call) {
  return json_response({{"agents", call.database.transact([&](Transaction& transaction) {
                           return load_fleet(transaction, call.query("pool"));
                         })}});
}

Response forget(const Call& call) {
  call.database.transact([&](Transaction& transaction) {
    forget_agent(transaction, call.query("pool").value_or(kDefaultPool), call.path_values.at(0));
  });
  return json_response(Json::object());
}

template <bool Draining>
Response drain(const Call& call) {
  call.database.transact([&](Transaction& transaction) {
    set_draining(transaction, call.query("pool").value_or(kDefaultPool), call.path_values.at(0), Draining);
  });
  return json_response(Json::object());
}

std::ptrdiff_t count_devices(const Fleet& fleet, const std::string& selector) {
  std::ptrdiff_t devices = 0;
  for (const AgentStatus& agent : fleet) {
    if (agent.connected && !agent.draining)
      devices += std::ranges::count_if(agent.profile.devices,
                                       [&](const Device& each) { return answers_to({selector}, each); });
  }
  return devices;
}

Response usage(const Call& call) {
  return json_response(call.database.transact([](Transaction& transaction) {
    const Fleet fleet = load_fleet(transaction, std::nullopt);
    Json archs = Json::array();
    for (const Row& row : transaction.run("usage.archs")) {
      Json& load =
          archs.emplace_back(Json{{"arch", row.text("arch")}, {"devices", count_devices(fleet, row.text("arch"))}});
      for (const char* name : {"cells", "seconds", "oldest_wait", "median_wait", "p95_wait", "unserved"})
        load[name] = json_column<Json>(row, name);
    }
    return Json{{"archs", archs}, {"devices", json_column<Json>(transaction.run("usage.devices").at(0), "devices")}};
  }));
}

std::string work_topic(const Strings& /*values*/) {
  return kWorkTopic;
}

}  // namespace

Routes agent_routes() {
  return {{"POST", "/agent/enrol", Role::agent, enrol},
          {.method = "POST", .path = "/agent/sync", .role = Role::agent, .handle = sync, .topic = work_topic},
          {"POST", "/agent/reports", Role::agent, report, std::size_t{64} << 20U},
          {"POST", "/agent/leave", Role::agent, leave},
          {"GET", "/agents", Role::reader, list},
          {"GET", "/usage", Role::reader, usage},
          {"POST", "/agents/{name}/drain", Role::admin, drain<true>},
          {"POST", "/agents/{name}/resume", Role::admin, drain<false>},
          {"DELETE", "/agents/{name}", Role::admin, forget}};
}

}  // namespace fleet
