#include "cli/local/local_fleet.hpp"

#include <unistd.h>

#include "cli/local/machine.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/http/listener.hpp"

namespace fleet {
namespace {

/// Importing a framework takes longer than starting the database, and need not wait for that.
Strings flags_to_expect(const Config& config) {
  for (const Subject& subject : config.subjects) {
    const OpSpec& op = subject.spec;
    const auto* callable = op.as<Callable>();
    if (callable == nullptr || op.declared_environment || !op.variables.empty() || !op.secrets.empty()) continue;
    const Framework framework = op.reference.framework;
    if (framework != Framework::numpy && callable->frameworks == std::vector{framework})
      return {"--expect=" +
              dump_json({{"project", config.project}, {"environment", op.environment}, {"framework", framework}})};
  }
  return {};
}

fs::path folder_of_claims() {
  return fleet_home() / "pools";
}

/// Those of commands that were killed.
Strings find_abandoned_pools() {
  Strings pools;
  for (const auto& entry : fs::directory_iterator(folder_of_claims())) {
    const std::string pool = entry.path().filename();
    if (!pool.starts_with('.') && FileLock(entry.path()).try_lock()) pools.push_back(pool);
  }
  return pools;
}

}  // namespace

LocalFleet::LocalFleet(bool with_agent, int port, const Config* expected) : pool_("local-" + random_hex(8)) {
  create_private_directory(folder_of_claims());
  abandoned_pools_ = find_abandoned_pools();
  // Under its final name, it is never seen unlocked.
  const fs::path unnamed = folder_of_claims() / ("." + pool_);
  claim_.emplace(unnamed).lock();
  fs::rename(unnamed, folder_of_claims() / pool_);
  // Bound here, so the port is known at once and calls simply wait until the coordinator serves them.
  const Fd listener = listen_on("127.0.0.1:" + std::to_string(port));
  endpoint_ = {url_of(listener), random_hex(32)};
  Variables variables = current_variables();
  for (const char* of_a_fleet :
       {"FLEET_DATABASE_URL", "FLEET_GITHUB_CONFIG", "FLEET_SLURM_CONFIG", "FLEET_TLS_CERT", "FLEET_TLS_KEY",
        "FLEET_CA_FILE", "FLEET_INVITATION", "FLEET_FINISH_SECONDS", "FLEET_KEEP_DAYS", "FLEET_SECRETS_KEY"})
    variables.erase(of_a_fleet);
  variables["FLEET_ADMIN_TOKEN"] = variables["FLEET_TOKEN"] = endpoint_.token;
  variables["FLEET_URL"] = endpoint_.url;
  // This process watches the agent, so the lease only has to outlast a machine that is swamped.
  Strings serving{"--listen-fd=3", "--lease-seconds=30", "--workers=3", "--rate-limit=1e6", "--rerun-pool=" + pool_};
  for (const auto& pool : abandoned_pools_) serving.push_back("--abandoned-pool=" + pool);
  start("fleet-coordinator", serving, {.variables = variables, .descriptors = {{3, listener.get()}}});
  Strings flags = expected != nullptr ? flags_to_expect(*expected) : Strings{};
  flags.insert(flags.end(), {"--ephemeral", "--own-secrets", "--allow-unconfined", "--pool", pool_});
  if (with_agent) start("fleet-agent", flags, {.variables = variables});
}

LocalFleet::~LocalFleet() {
  for (Program& program : programs_) {
    if (program.process) program.process->stop(Seconds(60));
  }
  std::error_code gone;
  fs::remove(folder_of_claims() / pool_, gone);
}

void LocalFleet::start(const std::string& name, const Strings& arguments, Command command) {
  Program& program = programs_.emplace_front();
  program.name = name;
  program.output = memory_file();
  command.argv = {find_sibling(name), "--log-level=warn"};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  command.descriptors[2] = program.output.get();
  command.ends_with_parent = true;
  program.process.emplace(command);
}

AgentProfile LocalFleet::await_ready(const std::stop_token& stop) {
  ApiClient api(endpoint_, {.stop = stop});
  for (const Deadline deadline = after(Seconds(180)); Clock::now() < deadline; sleep_for(Seconds(0.01), stop)) {
    check_alive();
    try {
      const Json agents = api.get("/agents?pool=" + pool_).at("agents");
      if (programs_.size() > 1 && agents.empty()) continue;
      for (const auto& pool : std::exchange(abandoned_pools_, {})) fs::remove(folder_of_claims() / pool);
      return agents.empty() ? AgentProfile{} : agents.front().get<AgentProfile>();
    } catch (const ApiError& error) {
      if (!error.is_transient() || error.status() == 500) throw;
    }
  }
  throw std::runtime_error("the local coordinator and agent did not start in time");
}

void LocalFleet::check_alive() {
  for (Program& program : programs_) {
    const auto status = program.process ? program.process->poll() : std::nullopt;
    if (!status) continue;
    lseek(program.output.get(), 0, SEEK_SET);
    throw_failure_of(program.name, status->code,
                     status->signal != 0 ? status->describe() : read_all(program.output.get()));
  }
}

}  // namespace fleet
