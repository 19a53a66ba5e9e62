#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "agent/system/memo.hpp"
#include "agent/system/open_watch.hpp"
#include "agent/workspace/build.hpp"
#include "agent/workspace/environments.hpp"
#include "shared/http/client.hpp"
#include "shared/protocol/reuse.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// What a run's cells find out about their workspace and machine, once for all of them.
struct WorkspaceFacts {
  Memo<std::string> stamps;
  /// By the earlier snapshot.
  Memo<Differences> differences;
  Memo<double> last_change;
};

/// A snapshot's files, built. No agent removes or rebuilds them while this object lives.
struct Workspace {
  std::shared_ptr<const Scope> scope;
  fs::path root;
  /// See find_importables().
  std::map<std::string, std::string> packages;
  FileLock in_use;
  Manifest manifest;
  /// See Scope::jobs_lock().
  FileLock among_jobs;
  std::shared_ptr<const Environment> environment;
  /// See CellResult::built_with.
  std::string built_with;
  /// From the end of its build on. Null in an untrusted run.
  std::unique_ptr<OpenWatch> opens;
  /// The run's ops whose kernels can be compiled ahead.
  std::set<std::string> ops_with_recipes;
  std::unique_ptr<WorkspaceFacts> facts = std::make_unique<WorkspaceFacts>();

  fs::path home() const { return scope->homes() / root.filename(); }
};

/// In seconds since 1970; 0 for one that was never finished.
std::int64_t last_use_of(const Scope& scope, const std::string& name);
/// False if some agent is using it or preparing it.
bool discard_if_unused(const Scope& scope, const std::string& name);
/// Removes the locks and drafts of workspaces that are gone, unless an agent is just acquiring one.
void remove_stale_records(const Scope& scope);

/// Keeps one workspace for each snapshot and environment, and where there is a build, for each arch and each state of
/// the machine's software. Agents that share a state folder share them. What a run left in one is undone before the
/// next, unless both use it at once.
class Workspaces {
 public:
  /// `let_go` ends whatever idly holds the workspace at a path.
  Workspaces(Host& host, Endpoint coordinator, std::function<void(const fs::path&)> let_go)
      : host_(host), coordinator_(std::move(coordinator)), let_go_(std::move(let_go)) {}

  /// Throws BuildFailure, Stopped, or any other exception for a fault of the machine.
  std::shared_ptr<const Workspace> acquire(const Revision& revision, const Device& device, JobLog& log,
                                           const std::stop_token& stop);

 private:
  /// A run, and the name of a workspace.
  using Key = std::pair<std::int64_t, std::string>;

  /// Writes the snapshot's files and builds them. Throws as acquire() does.
  void prepare(const Workspace& workspace, const Revision& revision, const Device& device, ApiClient& api, JobLog& log,
               const std::stop_token& stop);
  /// Once for each run. Nothing if it cannot be told.
  std::optional<std::string> stamp_software(std::int64_t run, const Environment& environment,
                                            const std::stop_token& stop);
  /// Once for each run, scope and arch. Returns as take_compiled() does.
  std::set<std::string> stock_up(const Scope& scope, std::int64_t run, const Device& device, JobLog& log,
                                 const std::stop_token& stop);
  std::shared_ptr<const Workspace> recall(const Key& key);
  void remember_failure(const Key& key, const BuildFailure& failure);

  Host& host_;
  Endpoint coordinator_;
  std::function<void(const fs::path&)> let_go_;
  Environments environments_{host_};
  std::mutex stamps_mutex_;
  /// By run and environment.
  std::map<Key, std::optional<std::string>> stamps_;
  std::mutex stocks_mutex_;
  std::map<Key, std::set<std::string>> stocks_;
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Workspace>> live_;
  /// So that a run's other cells do not build again. A later run does.
  std::deque<std::pair<Key, BuildFailure>> failures_;
};

}  // namespace fleet
