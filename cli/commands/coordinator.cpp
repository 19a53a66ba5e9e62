#include "cli/commands/coordinator.hpp"

#include <fmt/core.h>

#include "cli/project/project.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

void warn_of_gaps(const AgentProfile& agent) {
  if (agent.devices.empty()) return;
  if (!agent.sandboxed)
    warn("ops run without a sandbox here, so the agent takes only trusted work; 'fleetctl doctor' says why");
}

}  // namespace

bool is_remote(const CoordinatorChoice& choice) {
  return !choice.local && get_env("FLEET_URL");
}

std::string project_of(const NamedProject& args) {
  return args.project ? *args.project : load_project(args.directory, {}).config.project;
}

std::string query_of(const std::vector<std::pair<std::string, Strings>>& flags) {
  std::string query;
  for (const auto& [name, values] : flags) {
    if (values.size() > 1) throw InputError(fmt::format("this command takes one --{}", name));
    if (!values.empty()) query += fmt::format("&{}={}", name, url_encode(values.front()));
  }
  return query;
}

Coordinator::Coordinator(Kind kind, const Console& console, int port, const Config* expected) : stop_(console.stop) {
  if (kind != Kind::remote) {
    local_ = std::make_unique<LocalFleet>(kind == Kind::local_with_agent, port, expected);
    endpoint_ = local_->endpoint();
    return;
  }
  endpoint_ = {get_env("FLEET_URL").value_or(""), get_env("FLEET_TOKEN").value_or(""), read_authority()};
  if (endpoint_.url.empty())
    throw InputError(
        "set FLEET_URL and FLEET_TOKEN to name a coordinator, or use 'fleetctl run' to test on this machine");
  if (endpoint_.token.empty()) throw InputError("FLEET_URL is set, but FLEET_TOKEN is not");
}

ApiClient& Coordinator::api() {
  if (!api_ && local_) warn_of_gaps(local_->await_ready(stop_));
  if (!api_) api_ = std::make_unique<ApiClient>(endpoint_, CallOptions{.stop = stop_, .patience = Seconds(3)});
  return *api_;
}

ApiClient Coordinator::steadfast_api() {
  return ApiClient(endpoint_, {.patience = Seconds(5)});
}

Placement Coordinator::placement(const std::string& pool, const std::string& priority) const {
  // No other device can come to a local run, so there is nothing to wait for.
  Placement placement = local_ ? Placement{local_->pool(), 0.0} : Placement{pool};
  placement.idempotency_key = random_hex(16);
  if (!priority.empty()) placement.priority = parse_name<Priority>("priority", priority);
  return placement;
}

std::int64_t Coordinator::chosen_run(std::optional<std::int64_t> run) {
  if (run) return *run;
  const Json runs = api().get("/runs?limit=1").at("runs");
  if (runs.empty()) throw InputError("there is no run yet");
  return runs.front().at("id");
}

void Coordinator::check_alive() {
  if (local_) local_->check_alive();
}

}  // namespace fleet
