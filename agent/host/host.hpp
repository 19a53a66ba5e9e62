#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "agent/host/interpreter.hpp"
#include "agent/host/scope.hpp"
#include "shared/base/process.hpp"

namespace fleet {

/// Where a user's program runs.
struct Confinement {
  std::shared_ptr<const Scope> scope;
  /// Empty: the default.
  std::string environment;
  /// Null hides every GPU.
  const Device* gpu = nullptr;
};

/// This machine: what it offers, and how users' code is started on it. Safe to share between threads.
class Host {
 public:
  /// `secrets` are files that the sandbox must never show.
  Host(AgentSettings settings, bool ephemeral, std::vector<fs::path> secrets);

  const AgentProfile& profile() const { return profile_; }
  /// By API: why it offers no device, or leaves one out.
  const Variables& absences() const { return absences_; }
  /// Empty if there is a sandbox.
  const std::string& sandbox_absence() const { return sandbox_absence_; }

  const fs::path& state() const { return state_; }
  /// Holds the fleet_runner package.
  const fs::path& runner_folder() const { return runner_folder_; }
  Interpreter interpreter(const std::string& environment);
  std::shared_ptr<const Scope> scope_for(std::int64_t run, bool trusted);

  /// Sandboxed where the host allows, pinned to its GPU, and with no variable but those chosen for it.
  Command confine(const Confinement& confinement, const Strings& argv, const fs::path& directory);

 private:
  AgentSettings settings_;
  AgentProfile profile_;
  Variables absences_;
  /// What running fleet-agent inside the sandbox takes.
  Strings own_files_;
  std::string sandbox_absence_;
  fs::path state_;
  fs::path runner_folder_;
  std::vector<fs::path> secrets_;
  std::shared_ptr<const Scope> trusted_scope_;

  std::mutex mutex_;
  std::map<std::string, Interpreter> interpreters_;
  std::map<std::int64_t, std::weak_ptr<const Scope>> untrusted_scopes_;
};

}  // namespace fleet
