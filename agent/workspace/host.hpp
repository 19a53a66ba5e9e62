#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "agent/devices/discovery.hpp"
#include "agent/system/disk.hpp"
#include "agent/system/keeper.hpp"
#include "agent/system/sandbox_support.hpp"
#include "agent/system/scope.hpp"
#include "agent/system/user_command.hpp"
#include "agent/workspace/environment.hpp"

namespace fleet {

/// Where a user's program runs.
struct Confinement {
  std::shared_ptr<const Scope> scope;
  std::shared_ptr<const Environment> environment;
  /// Null hides every GPU.
  const Device* gpu = nullptr;
  std::vector<const Device*> companions;
  /// Empty: the scope's.
  fs::path home;
  /// Variables that no command line may show.
  Variables secrets;
  /// It may write its environment's folder, and finds the tools that make one.
  bool makes_environment = false;
  /// A sanitizer or a profiler, which needs a network of its own.
  bool runs_tool = false;
};

/// This machine: what it offers, and how users' code is started on it. Safe to share between threads.
class Host {
 public:
  /// `secrets` are files that the sandbox must never show.
  Host(AgentSettings settings, const Discovery& found, bool ephemeral, std::vector<fs::path> secrets);

  const AgentSettings& settings() const { return settings_; }
  const AgentProfile& profile() const { return profile_; }
  /// Only before the host is shared.
  void rename(const std::string& name, const std::string& pool);
  /// By API: why it offers no device, or leaves one out.
  const Variables& absences() const { return absences_; }
  const SandboxSupport& sandbox() const { return sandbox_; }

  const fs::path& state() const { return state_; }
  const DiskGauge& disk() const { return disk_; }
  /// What marks the processes of its jobs.
  const std::string& owner() const { return owner_; }
  /// Snapshots' files, by digest.
  fs::path blobs() const { return state_ / "blobs"; }
  fs::path untrusted_scopes() const { return state_ / "untrusted"; }
  /// Those of all projects that have files here.
  std::vector<std::shared_ptr<const Scope>> trusted_scopes() const;
  /// Whoever holds it has the device free of the benchmarks and checks of agents that share the state folder.
  FileLock timing_lock(const Device& device) const;
  /// Holds the fleet_runner package.
  const fs::path& runner_folder() const { return runner_folder_; }
  /// Runs one of this program's helpers in the sandbox, whatever libraries a job's variables name.
  Strings own_command(std::string_view flag, const Environment& environment) const;

  /// One of the agent's own. Empty: the default.
  std::shared_ptr<const Environment> environment(const std::string& name);
  /// The default one's, without a Python if there is none.
  Interpreter usual_interpreter();
  /// See stamp_software().
  std::optional<std::string> stamp_software(const Environment& environment, const std::stop_token& stop) const;
  /// See find_last_change().
  double find_last_change(const Environment& environment, const std::stop_token& stop) const;
  std::shared_ptr<const Scope> trusted_scope(const std::string& realm) const;
  std::shared_ptr<const Scope> untrusted_scope(std::int64_t run);

  /// Sandboxed where the host allows, pinned to its GPU, and with no variable but those chosen for it.
  /// The `inner` ones hold only inside the sandbox, and stand in no command line, which other jobs might read.
  KeptCommand confine(const Confinement& confinement, const Strings& argv, const fs::path& directory,
                      Variables inner = {});

 private:
  SandboxView view_for(const Confinement& confinement, Variables& variables) const;
  std::shared_ptr<const Scope> scope_at(const fs::path& root) const;

  AgentSettings settings_;
  AgentProfile profile_;
  Variables absences_;
  /// What running fleet-agent inside the sandbox takes.
  Strings own_files_;
  SandboxSupport sandbox_;
  bool forbids_namespaces_ = false;
  fs::path state_;
  DiskGauge disk_;
  std::string owner_;
  fs::path runner_folder_;
  std::vector<fs::path> secrets_;
  std::vector<fs::path> driver_libraries_;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Environment>> environments_;
  mutable std::mutex scopes_mutex_;
  mutable std::map<fs::path, std::shared_ptr<const Scope>> trusted_scopes_;
  std::map<std::int64_t, std::weak_ptr<const Scope>> untrusted_scopes_;
};

/// As run_kept_command(), in the sandbox.
CommandEnd run_user_command(Host& host, const Confinement& confinement, const UserCommand& command, JobLog& log,
                            const std::stop_token& stop);

}  // namespace fleet
