#include <malloc.h>
#include <sys/resource.h>

#include "agent/link/session.hpp"
#include "agent/link/status.hpp"
#include "agent/native/helpers.hpp"
#include "shared/base/json.hpp"
#include "shared/base/signals.hpp"
#include "shared/daemon/daemon.hpp"

namespace fleet {
namespace {

struct Options {
  std::string url;
  std::string token_file;
  std::string config;
  std::string name;
  std::string pool;
  std::string listen;
  Strings devices;
  Strings labels;
  bool ephemeral = false;
  bool describe = false;
};

void describe_options(CLI::App& app, Options& options) {
  app.add_option("--url", options.url, "The coordinator")->envname("FLEET_URL");
  app.add_option("--token-file", options.token_file, "A file that holds the token, in place of FLEET_TOKEN")
      ->check(CLI::ExistingFile);
  app.add_option("--config", options.config, "The default is agent.toml in FLEET_HOME")->envname("FLEET_AGENT_CONFIG");
  app.add_option("--name", options.name, "The default is the host's name");
  app.add_option("--pool", options.pool, "Runs go only to agents of their own pool");
  app.add_option("--device", options.devices, "Offer only these: cpu, gpu, cuda:0 or a UUID")->delimiter(',');
  app.add_option("--label", options.labels, "Labels that ops can require")->delimiter(',');
  app.add_option("--listen", options.listen, "HOST:PORT for /metrics, /healthz and /readyz; by default there is none");
  app.add_flag("--ephemeral", options.ephemeral, "Have the coordinator forget this agent once it is gone");
  app.add_flag("--describe", options.describe, "Print what this machine offers, as JSON, and exit");
}

AgentSettings settings_from(const Options& options) {
  AgentSettings settings = load_agent_settings(options.config);
  if (!options.name.empty()) settings.name = options.name;
  if (!options.pool.empty()) settings.pool = options.pool;
  if (!options.devices.empty()) settings.devices = options.devices;
  for (const auto& label : options.labels) append_unique(settings.labels, label);
  return settings;
}

Json describe(Host& host) {
  Json pythons = Json::object();
  for (const auto& name : host.profile().environments) {
    try {
      const Interpreter python = host.interpreter(name);
      pythons[name] = {{"executable", python.executable}, {"version", python.version}, {"packages", python.packages}};
    } catch (const std::runtime_error& error) {
      pythons[name] = {{"error", error.what()}};
    }
  }
  return {{"agent", host.profile()},
          {"absences", host.absences()},
          {"sandbox_absence", host.sandbox_absence()},
          {"pythons", pythons}};
}

Endpoint endpoint_from(const Options& options) {
  const std::string token = options.token_file.empty() ? get_env("FLEET_TOKEN").value_or("")
                                                       : decode_text_file(read_file(options.token_file));
  if (options.url.empty()) throw InputError("set FLEET_URL, or pass --url, to name the coordinator");
  if (trim(token).empty()) throw InputError("set FLEET_TOKEN, or pass --token-file, to give the agent's token");
  return {options.url, token};
}

void tune_process() {
  // A crashing runner would otherwise spend minutes dumping a GPU's address space.
  const rlimit no_cores{0, 0};
  setrlimit(RLIMIT_CORE, &no_cores);
  // Tensors come and go by the megabyte; taking them from the kernel each time costs more than filling them.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

int run(int argc, char** argv) {
  if (const auto exit_code = run_helper(argc, argv)) return *exit_code;
  CLI::App app("Runs cells on this machine's devices for a coordinator.", "fleet-agent");
  Options options;
  describe_options(app, options);
  if (const auto exit_code = parse_daemon_arguments(app, argc, argv)) return *exit_code;

  const ShutdownSignal shutdown;
  tune_process();
  std::vector<fs::path> secrets;
  if (!options.token_file.empty()) secrets.emplace_back(options.token_file);
  Host host(settings_from(options), options.ephemeral, secrets);
  if (options.describe) {
    std::cout << dump_json(describe(host), 2) << '\n';
    return 0;
  }
  const Endpoint coordinator = endpoint_from(options);
  for (const auto& [api, absence] : host.absences()) spdlog::info("{}: {}", api, absence);
  if (!host.sandbox_absence().empty())
    spdlog::warn("no sandbox, so this agent takes only trusted work: {}", host.sandbox_absence());
  std::optional<StatusServer> status;
  if (!options.listen.empty()) status.emplace(options.listen, host.profile());
  work_for(coordinator, host, shutdown.token());
  return 0;
}

}  // namespace
}  // namespace fleet

int main(int argc, char** argv) {
  return fleet::run_daemon(fleet::run, argc, argv);
}
