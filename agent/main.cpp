#include <malloc.h>
#include <sys/resource.h>

#include "agent/helpers.hpp"
#include "agent/link/membership.hpp"
#include "agent/link/session.hpp"
#include "agent/link/status.hpp"
#include "shared/base/json.hpp"
#include "shared/base/signals.hpp"
#include "shared/daemon/daemon.hpp"

namespace fleet {
namespace {

struct Options {
  std::string url;
  std::string token_file;
  std::string ca_file;
  /// From the environment, or for an invitation, from `join`.
  std::string token;
  std::string invitation;
  std::string config;
  std::string name;
  std::string pool;
  std::string listen;
  Strings devices;
  Strings labels;
  double finish_seconds = 0;
  std::optional<double> idle_exit;
  std::optional<Expectation> expected;
  bool ephemeral = false;
  bool allows_unconfined = false;
  bool describe = false;
  bool has_own_secrets = false;
};

void describe_options(CLI::App& app, Options& options) {
  app.add_option("--url", options.url, "The coordinator, or several separated by commas")->envname("FLEET_URL");
  app.add_option("--ca-file", options.ca_file, "Certificates to trust in place of the system's, as FLEET_CA_FILE")
      ->check(CLI::ExistingFile);
  app.add_option("--token-file", options.token_file, "A file that holds the token, in place of FLEET_TOKEN")
      ->check(CLI::ExistingFile);
  app.add_option("--config", options.config, "The default is agent.toml in FLEET_HOME")->envname("FLEET_AGENT_CONFIG");
  app.add_option("--name", options.name, "The default is the host's name");
  app.add_option("--pool", options.pool, "Runs go only to agents of their own pool");
  app.add_option("--device", options.devices, "Offer only these: cpu, gpu, cuda:0 or a UUID")->delimiter(',');
  app.add_option("--label", options.labels, "Labels that ops can require")->delimiter(',');
  app.add_option("--listen", options.listen, "HOST:PORT for /metrics, /healthz and /readyz; by default there is none");
  app.add_option("--finish-seconds", options.finish_seconds, "On SIGTERM, finish the work in hand for up to so long")
      ->envname("FLEET_FINISH_SECONDS");
  app.add_option("--idle-exit", options.idle_exit, "Exit after so many seconds without work");
  app.add_flag("--ephemeral", options.ephemeral, "Have the coordinator forget this agent once it is gone");
  app.add_flag("--allow-unconfined", options.allows_unconfined,
               "Take trusted work even if the host forbids the sandbox")
      ->envname("FLEET_ALLOW_UNCONFINED");
  // These two are hidden, since they are for `fleetctl run`.
  app.add_flag("--own-secrets", options.has_own_secrets)->group("");
  const auto expect = [&options](const std::string& text) {
    const Json parts = parse_json(text);
    options.expected = {parts.at("project"), parts.at("environment"), parts.at("framework").get<Framework>()};
  };
  app.add_option_function<std::string>("--expect", expect)->group("");
  app.add_flag("--describe", options.describe, "Print what this machine offers, as JSON, and exit");

  CLI::App* join = app.add_subcommand("join", "Exchange an invitation for this machine's own token, keep it, and exit");
  join->add_option("url", options.url, "The coordinator, or several separated by commas")->required();
  join->add_option("invitation", options.invitation)->required();
  join->footer("It takes --name, --ca-file and --config too.")->fallthrough();
}

Seconds as_seconds(const char* option, double seconds) {
  constexpr double kYear = 365.0 * 24 * 3600;
  if (seconds >= 0 && seconds <= kYear) return Seconds(seconds);
  throw InputError(fmt::format("{} must be from 0 to {:.0f} seconds", option, kYear));
}

DeparturePlan departure_from(const Options& options) {
  DeparturePlan plan{as_seconds("--finish-seconds", options.finish_seconds)};
  if (options.idle_exit) plan.idleness = as_seconds("--idle-exit", *options.idle_exit);
  return plan;
}

/// Before there is a second thread. No program that the agent starts is to inherit a credential.
void read_environment(Options& options) {
  options.token = get_env("FLEET_TOKEN").value_or("");
  if (options.invitation.empty()) options.invitation = get_env("FLEET_INVITATION").value_or("");
  for (const char* name : {"FLEET_TOKEN", "FLEET_INVITATION"}) unsetenv(name);
  if (!options.ca_file.empty()) setenv("FLEET_CA_FILE", options.ca_file.c_str(), 1);
}

/// What `join` has stored, unless a token or another invitation is given.
std::optional<Membership> membership_from(const Options& options) {
  if (!options.token_file.empty() || !trim(options.token).empty()) return std::nullopt;
  std::optional<Membership> stored = load_membership(fleet_home() / "agent");
  return stored && (options.invitation.empty() || stored->came_from(options.invitation)) ? stored : std::nullopt;
}

AgentSettings settings_from(const Options& options, const std::optional<Membership>& membership) {
  AgentSettings settings = load_agent_settings(options.config);
  if (membership) std::tie(settings.name, settings.pool) = std::tie(membership->name, membership->pool);
  if (!options.name.empty()) settings.name = options.name;
  if (!options.pool.empty()) settings.pool = options.pool;
  if (!options.devices.empty()) settings.devices = options.devices;
  for (const auto& label : options.labels) append_unique(settings.labels, label);
  settings.has_own_secrets = options.has_own_secrets;
  return settings;
}

Json describe(Host& host) {
  Json pythons = Json::object();
  for (const auto& name : host.profile().environments) {
    try {
      const Interpreter python = host.environment(name)->python;
      pythons[name] = {{"executable", python.executable}, {"version", python.version}, {"packages", python.packages}};
    } catch (const std::runtime_error& error) {
      pythons[name] = {{"error", error.what()}};
    }
  }
  return {{"agent", host.profile()},
          {"absences", host.absences()},
          {"sandbox_absence", host.sandbox().absence},
          {"sandbox_weakness", host.sandbox().weakness},
          {"pythons", pythons}};
}

Membership wish_from(const Options& options, const AgentSettings& settings) {
  return {.url = options.url, .authority = read_authority(), .name = settings.name, .pool = settings.pool};
}

int join_and_exit(const Options& options, const std::stop_token& stop) {
  const Membership wish = wish_from(options, settings_from(options, std::nullopt));
  const Membership granted = join_fleet_for_good(wish, options.invitation, fleet_home() / "agent", stop);
  std::cout << fmt::format("joined as {} in pool {}; start fleet-agent to take work\n", printable(granted.name),
                           printable(granted.pool));
  return 0;
}

/// With an invitation and no token it joins, and the host takes the name and the pool that it is given.
Endpoint endpoint_from(const Options& options, const Membership& stored, Host& host, const std::stop_token& stop) {
  Endpoint endpoint{options.url.empty() ? stored.url : options.url, options.token, read_authority()};
  if (endpoint.url.empty()) throw InputError("set FLEET_URL, or pass --url, to name the coordinator");
  if (endpoint.authority.empty()) endpoint.authority = stored.authority;
  if (!options.token_file.empty()) endpoint.token = decode_text_file(read_file(options.token_file));
  if (!stored.token.empty()) endpoint.token = stored.token;
  if (!trim(endpoint.token).empty()) return endpoint;
  if (options.invitation.empty())
    throw InputError("set FLEET_TOKEN, or pass --token-file, to give the agent's token; or run fleet-agent join");
  const Membership granted = join_fleet(wish_from(options, host.settings()), options.invitation, stop);
  host.rename(granted.name, granted.pool);
  endpoint.token = granted.token;
  return endpoint;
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

  const DeparturePlan departure = departure_from(options);
  read_environment(options);
  const ShutdownSignal shutdown;
  if (app.got_subcommand("join")) return join_and_exit(options, shutdown.token());
  tune_process();
  std::vector<fs::path> secrets;
  if (!options.token_file.empty()) secrets.emplace_back(options.token_file);
  const std::optional<Membership> stored = membership_from(options);
  Host host(settings_from(options, stored), discover_devices(), options.ephemeral, secrets);
  if (options.describe) {
    std::cout << dump_json(describe(host), 2) << '\n';
    return 0;
  }
  const SandboxSupport& sandbox = host.sandbox();
  if (host.settings().sandbox && !sandbox.absence.empty() && !options.allows_unconfined) {
    throw InputError(
        "there is no sandbox, so jobs could read this agent's token and other projects' files; give "
        "--allow-unconfined, or mend this: " +
        sandbox.absence);
  }
  const Endpoint coordinator = endpoint_from(options, stored.value_or(Membership{}), host, shutdown.token());
  if (!options.allows_unconfined) require_unseen(trim(coordinator.token), sandbox.kind);
  for (const auto& [api, absence] : host.absences()) spdlog::info("{}: {}", api, absence);
  if (!sandbox.absence.empty()) spdlog::warn("no sandbox, so this agent takes only trusted work: {}", sandbox.absence);
  if (!sandbox.weakness.empty()) spdlog::warn("this agent takes only trusted work: {}", sandbox.weakness);
  std::optional<StatusServer> status;
  if (!options.listen.empty()) status.emplace(options.listen, host.profile());
  work_for(coordinator, host, departure, options.expected, shutdown.token());
  return 0;
}

}  // namespace
}  // namespace fleet

int main(int argc, char** argv) {
  return fleet::run_daemon(fleet::run, argc, argv);
}
