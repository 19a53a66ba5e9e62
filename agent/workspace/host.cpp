#include "agent/workspace/host.hpp"

#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/system/host_driver.hpp"
#include "agent/system/leftovers.hpp"
#include "agent/system/machine.hpp"
#include "agent/system/software_stamp.hpp"
#include "agent/workspace/ccache.hpp"
#include "agent/workspace/grafts.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/embedded.hpp"
#include "shared/base/environment.hpp"
#include "shared/base/version.hpp"

namespace fleet {

namespace embedded {
std::span<const EmbeddedFile> runner_sources();
}

namespace {

/// Named by its content, so that agents of two versions can share a state folder.
fs::path install_runner(const fs::path& state) {
  std::string everything = kCompilerWrapper;
  for (const EmbeddedFile& file : embedded::runner_sources()) everything += file.text;
  const fs::path folder = state / ("runner-" + sha256(everything).substr(0, 12));
  const auto install = [](const fs::path& path, std::string_view text) {
    fs::create_directories(path.parent_path());
    // An agent must be able to start on a full disk, since it is the one to make room there.
    if (!fs::exists(path) || read_file(path) != text) replace_file(path, text);
  };
  for (const EmbeddedFile& file : embedded::runner_sources()) install(folder / "fleet_runner" / file.name, file.text);
  install(folder / kCompilerWrapperName, kCompilerWrapper);
  // By these, a pytest or a tox that has the folder on its path loads the observer.
  install(folder / "fleet_runner-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: fleet-runner\nVersion: 0\n");
  install(folder / "fleet_runner-0.dist-info/entry_points.txt",
          "[pytest11]\nfleet = fleet_runner.observer\n[tox]\nfleet = fleet_runner.observer\n");
  return folder;
}

/// The program, and the libraries that it was started with.
Strings find_own_files() {
  Strings files{own_executable()};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        if (library->dlpi_name[0] == '/') static_cast<Strings*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

/// Each library would otherwise start a thread for every core, in every lane.
int threads_per_lane(const AgentProfile& profile) {
  int gpu_lanes = 0;
  int cpu_lanes = 0;
  for (const Device& device : profile.devices)
    (device.is_gpu() ? gpu_lanes : cpu_lanes) += device.slots + device.lookahead;
  return std::max(1, usable_cores() / (gpu_lanes > 0 ? gpu_lanes : cpu_lanes));
}

/// They pass under other names, in which they mean nothing to the programs that start the sandbox, and get their own
/// inside it.
void set_inside(const Variables& variables, Variables& outer, Strings& argv) {
  if (variables.empty()) return;
  std::string script;
  for (const auto& [name, value] : variables) {
    if (!is_identifier(name)) continue;
    outer["FLEET_SET_" + name] = value;
    script += fmt::format(R"(export {0}="$FLEET_SET_{0}"; unset FLEET_SET_{0}; )", name);
  }
  argv.insert(argv.begin(), {"/bin/sh", "-c", script + "exec \"$@\"", "sh"});
}

/// Where agents keep their caches.
fs::path agent_state() {
  if (fleet_home().native().find(':') == std::string::npos) return fleet_home() / "agent";
  // No entry of PATH or PYTHONPATH can hold a colon.
  fs::path elsewhere = fmt::format("/var/tmp/gpufleet-{}-{}", geteuid(), sha256(fleet_home().native()).substr(0, 16));
  mkdir(elsewhere.c_str(), S_IRWXU);
  struct stat status{};
  if (lstat(elsewhere.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
    throw InputError(fmt::format("FLEET_HOME holds a colon, and {} cannot stand in for it", elsewhere.string()));
  return elsewhere;
}

}  // namespace

Host::Host(AgentSettings settings, const Discovery& found, bool ephemeral, std::vector<fs::path> secrets)
    : settings_(std::move(settings)),
      state_(agent_state()),
      disk_(state_, settings_.least_free_bytes),
      secrets_(secrets) {
  absences_ = found.absences;
  own_files_ = find_own_files();
  sandbox_ = settings_.sandbox ? probe_sandbox() : SandboxSupport{.absence = "the agent's config turns it off"};
  profile_ = {.name = settings_.name,
              .pool = settings_.pool,
              .version = version(),
              .labels = settings_.labels,
              .sandboxed = sandbox_.absence.empty(),
              .accepts_untrusted = settings_.accept_untrusted && sandbox_.absence.empty() && sandbox_.weakness.empty(),
              .ephemeral = ephemeral,
              .devices = choose_devices(found.devices, settings_, usable_cores()),
              .host = storable(get_env("FLEET_HOST").value_or(host_name()))};
  forbids_namespaces_ = profile_.accepts_untrusted && can_forbid_namespaces(sandbox_.kind);
  for (const auto& [name, environment] : settings_.environments) profile_.environments.push_back(name);

  create_private_directory(state_);
  state_ = fs::canonical(state_);
  owner_ = name_owner(state_);
  runner_folder_ = install_runner(state_);
  fs::create_directories(state_ / "projects");
  driver_libraries_ = find_driver_libraries();
  secrets_.insert(secrets_.end(), {state_, fleet_home() / "agent", fleet_home() / "postgres",
                                   fleet_home() / "secrets.key", fleet_home() / "git"});
  std::ranges::copy(host_secrets(), std::back_inserter(secrets_));
  for (fs::path& secret : secrets_) {
    std::error_code out_of_reach;
    const fs::path real = fs::weakly_canonical(fs::absolute(secret), out_of_reach);
    if (!out_of_reach) secret = real;
  }
  add_aliases(secrets_);
  if (!profile_.sandboxed || secrets.empty()) return;
  Strings readable = settings_.share;
  for (const auto& name : profile_.environments) {
    try {
      std::ranges::copy(environment(name)->python.folders, std::back_inserter(readable));
    } catch (const std::runtime_error&) {
      continue;  // Its first job reports that.
    }
  }
  require_out_of_sight(std::move(secrets), readable, secrets_);
}

void Host::rename(const std::string& name, const std::string& pool) {
  settings_.name = profile_.name = name;
  settings_.pool = profile_.pool = pool;
}

Strings Host::own_command(std::string_view flag, const Environment& environment) const {
  if (!environment.image.empty()) return run_own_program(own_files_, flag);
  return {"/usr/bin/env",     "-u",
          "LD_PRELOAD",       "LD_LIBRARY_PATH=" + get_env("LD_LIBRARY_PATH").value_or(""),
          own_files_.front(), std::string(flag)};
}

FileLock Host::timing_lock(const Device& device) const {
  return FileLock(state_ / fmt::format("timing-{}.lock", sha256(device.uuid).substr(0, 16)));
}

std::shared_ptr<const Environment> Host::environment(const std::string& name) {
  if (name.empty()) return environment(kDefaultEnvironment);
  const std::scoped_lock lock(mutex_);
  if (!environments_.contains(name))
    environments_.emplace(name, std::make_shared<Environment>(name, find_interpreter(settings_.environments.at(name))));
  return environments_.at(name);
}

Interpreter Host::usual_interpreter() {
  try {
    return environment(kDefaultEnvironment)->python;
  } catch (const std::runtime_error&) {
    return without_python(settings_.environments.at(kDefaultEnvironment));
  }
}

std::optional<std::string> Host::stamp_software(const Environment& environment, const std::stop_token& stop) const {
  if (!environment.image.empty()) return environment.digest;
  Strings readable = environment.python.folders;
  readable.insert(readable.end(), settings_.share.begin(), settings_.share.end());
  return fleet::stamp_software(readable, secrets_, stop);
}

double Host::find_last_change(const Environment& environment, const std::stop_token& stop) const {
  Strings readable = environment.python.folders;
  readable.insert(readable.end(), settings_.share.begin(), settings_.share.end());
  return fleet::find_last_change(readable, secrets_, stop);
}

std::shared_ptr<const Scope> Host::scope_at(const fs::path& root) const {
  const std::scoped_lock lock(scopes_mutex_);
  if (!trusted_scopes_.contains(root)) trusted_scopes_.emplace(root, std::make_shared<Scope>(root, std::nullopt));
  return trusted_scopes_.at(root);
}

std::shared_ptr<const Scope> Host::trusted_scope(const std::string& realm) const {
  return scope_at(state_ / "projects" / sha256(realm).substr(0, 20));
}

std::vector<std::shared_ptr<const Scope>> Host::trusted_scopes() const {
  std::vector<std::shared_ptr<const Scope>> scopes;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(state_ / "projects", gone)) scopes.push_back(scope_at(entry.path()));
  return scopes;
}

std::shared_ptr<const Scope> Host::untrusted_scope(std::int64_t run) {
  if (!profile_.accepts_untrusted) throw std::runtime_error("this agent takes only trusted work");
  const std::scoped_lock lock(mutex_);
  std::erase_if(untrusted_scopes_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<const Scope> scope = untrusted_scopes_[run].lock();
  if (!scope)
    scope = std::make_shared<Scope>(untrusted_scopes() / fmt::format("{}-{}", run, random_hex(4)),
                                    settings_.untrusted_limits);
  untrusted_scopes_[run] = scope;
  return scope;
}

SandboxView Host::view_for(const Confinement& confinement, Variables& variables) const {
  const Scope& scope = *confinement.scope;
  const Environment& environment = *confinement.environment;
  SandboxView view{.kind = sandbox_.kind,
                   .readable = environment.python.folders,
                   .hidden = secrets_,
                   .sealed = {runner_folder_},
                   // As mounts of their own, they cannot be swapped for links that would lead the agent elsewhere.
                   .writable = {scope.home(), scope.homes(), scope.workspaces(), scope.scratch()},
                   .image = environment.image,
                   .is_trusted = scope.trusted(),
                   .forbids_namespaces = forbids_namespaces_ && !scope.trusted(),
                   .gpus = confinement.gpu != nullptr,
                   .runs_tool = confinement.runs_tool};
  view.readable.insert(view.readable.end(), settings_.share.begin(), settings_.share.end());
  view.readable.insert(view.readable.end(), own_files_.begin(), own_files_.end());
  if (environment.is_declared())
    (confinement.makes_environment ? view.writable : view.sealed).push_back(environment.folder);
  if (confinement.makes_environment) graft_tools(view, variables);
  if (environment.image.empty()) return view;
  for (const fs::path path : settings_.share) view.grafts[path] = path;
  graft_own_program(own_files_, view);
  graft_driver(driver_libraries_, view, variables);
  return view;
}

KeptCommand Host::confine(const Confinement& confinement, const Strings& argv, const fs::path& directory,
                          Variables inner) {
  const Scope& scope = *confinement.scope;
  const Environment& environment = *confinement.environment;
  const std::string threads = std::to_string(threads_per_lane(profile_));
  Variables variables = environment.python.variables;
  variables.insert({{"HOME", confinement.home.empty() ? scope.home() : confinement.home},
                    {"USER", "fleet"},
                    {"OMP_NUM_THREADS", threads},
                    {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
                    {"TF_FORCE_GPU_ALLOW_GROWTH", "true"},
                    {"TRITON_CACHE_DIR", scope.home() / ".triton/cache"},
                    {"TORCHINDUCTOR_CACHE_DIR", scope.home() / ".cache/torchinductor"}});
  for (const auto& [name, value] : show_only(confinement.gpu, confinement.companions)) variables[name] = value;
  if (confinement.gpu == nullptr) variables["JAX_PLATFORMS"] = "cpu";

  Strings prefix;
  if (profile_.sandboxed) {
    prefix = sandbox_prefix(view_for(confinement, variables), directory);
    prefix.front() = find_program("bwrap").value_or("bwrap");  // Not by the environment's PATH.
  }
  Command command{.argv = argv, .directory = directory};
  inner.insert(confinement.secrets.begin(), confinement.secrets.end());
  if (environment.is_declared()) {
    // They are the repository's, and LD_PRELOAD would reach outside the sandbox.
    inner.merge(std::exchange(variables, {{"LD_LIBRARY_PATH", get_env("LD_LIBRARY_PATH").value_or("")}}));
    inner.emplace("LD_LIBRARY_PATH", "");
  }
  set_inside(inner, variables, command.argv);
  command.variables = variables;
  command.argv.insert(command.argv.begin(), prefix.begin(), prefix.end());
  return {command, owner_, scope.limits(), scope.box()};
}

CommandEnd run_user_command(Host& host, const Confinement& confinement, const UserCommand& command, JobLog& log,
                            const std::stop_token& stop) {
  const KeptCommand kept =
      host.confine(confinement, by_way_of_shell(command.argv), command.directory, command.variables);
  return run_kept_command(kept, command, log, stop);
}

}  // namespace fleet
