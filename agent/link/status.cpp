#include "agent/link/status.hpp"

#include <spdlog/spdlog.h>

#include <atomic>

#include "shared/base/names.hpp"
#include "shared/http/listener.hpp"

namespace fleet {
namespace {

std::atomic<bool> is_enrolled = false;

Response answer(const RequestHead& head) {
  const std::string path = head.method == "GET" ? head.target.substr(0, head.target.find('?')) : "";
  if (path == "/metrics") return metrics_response(agent_metrics().text());
  if (path == "/readyz" && !is_enrolled) throw HttpError(503, "the agent is not enrolled with a coordinator");
  if (path != "/healthz" && path != "/readyz") throw HttpError(404, "an agent serves /metrics, /healthz and /readyz");
  return {200, "ok\n", "text/plain"};
}

Admission admit(const RequestHead& head) {
  return {.respond = [head](const std::string& /*body*/, bool /*again*/) { return answer(head); }};
}

Response explain(const std::exception& error) {
  const auto* refusal = dynamic_cast<const HttpError*>(&error);
  return {refusal != nullptr ? refusal->status() : 500, std::string(error.what()) + '\n', "text/plain"};
}

}  // namespace

Enrolled::Enrolled() {
  is_enrolled = true;
  agent_metrics().add("fleet_agent_connected", 1);
}

Enrolled::~Enrolled() {
  is_enrolled = false;
  agent_metrics().add("fleet_agent_connected", -1);
}

StatusServer::StatusServer(const std::string& address, const AgentProfile& profile)
    : listener_(listen_on(address)),
      server_(listener_, {admit, explain}, 1),
      thread_([this](const std::stop_token& stop) { server_.run(stop); }) {
  for (const Device& device : profile.devices) {
    agent_metrics().add(
        "fleet_agent_device_info", 1,
        {{"device", device.id}, {"arch", device.arch}, {"product", device.product}, {"driver", device.driver}});
    for (const char* name : {"fleet_agent_shards", "fleet_agent_machine_faults_total"})
      agent_metrics().add(name, 0, {{"device", device.id}});
  }
  spdlog::info("metrics are at {}/metrics", url_of(listener_));
}

}  // namespace fleet
