#include "agent/workspace/workspaces.hpp"

#include "agent/workspace/checkout.hpp"
#include "agent/workspace/importables.hpp"
#include "agent/workspace/inventory.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/snapshot/fault_location.hpp"

namespace fleet {
namespace {

constexpr std::size_t kKeptWorkspaces = 16;
constexpr std::size_t kKeptFailures = 256;
/// Long, since it waits out an outage, and a lost lease cuts it short.
constexpr Seconds kFetchPatience{600};
constexpr Seconds kFetchSilence{20};

std::string name_workspace(const Revision& revision, const Device& device, const Interpreter& python) {
  const RunSettings& settings = revision.settings;
  if (settings.build_command.empty()) return sha256(revision.snapshot).substr(0, 20);
  return sha256(dump_json(Json::array({revision.snapshot, device.arch, settings.directory, settings.build_command,
                                       settings.build_variables, python.executable, python.version, python.variables})))
      .substr(0, 20);
}

fs::path record(const Scope& scope, const std::string& name, const char* kind) {
  return scope.records() / (name + kind);
}

void discard(const Scope& scope, const std::string& name) {
  fs::remove(record(scope, name, ".ready"));
  remove_tree(scope.workspaces() / name);
}

/// Held shared by whoever may be waiting for a workspace's lock, whose file must then stay.
FileLock acquiring_lock(const Scope& scope) {
  return FileLock(scope.records() / "acquiring.lock");
}

void evict_least_used(const Scope& scope) {
  std::multimap<fs::file_time_type, std::string, std::greater<>> by_use;
  for (const auto& entry : fs::directory_iterator(scope.workspaces())) {
    std::error_code never_ready;
    const std::string name = entry.path().filename();
    by_use.emplace(fs::last_write_time(record(scope, name, ".ready"), never_ready), name);
  }
  std::size_t rank = 0;
  for (const auto& [time, name] : by_use) {
    if (++rank > kKeptWorkspaces) discard_if_unused(scope, name);
  }
}

}  // namespace

std::int64_t last_use_of(const Scope& scope, const std::string& name) {
  return measure_tree(record(scope, name, ".ready")).last_use;
}

bool discard_if_unused(const Scope& scope, const std::string& name) {
  FileLock acquiring = acquiring_lock(scope);
  acquiring.lock_shared();
  FileLock preparing(record(scope, name, ".prepare"));
  if (!preparing.try_lock() || !FileLock(record(scope, name, ".use")).try_lock()) return false;
  discard(scope, name);
  return true;
}

void remove_stale_records(const Scope& scope) {
  FileLock acquiring = acquiring_lock(scope);
  if (!acquiring.try_lock()) return;
  for (const auto& entry : fs::directory_iterator(scope.records())) {
    const std::string name = entry.path().stem();
    if (entry.path().extension() != ".prepare" || fs::exists(scope.workspaces() / name)) continue;
    for (const char* kind : {".draft", ".ready", ".use", ".harvest", ".prepare"})
      remove_tree(record(scope, name, kind));
  }
}

std::shared_ptr<const Workspace> Workspaces::acquire(const Revision& revision, const Device& device,
                                                     const std::string& environment, JobLog& log,
                                                     const std::stop_token& stop) {
  const std::shared_ptr<const Scope> scope = host_.scope_for(revision.run, revision.trusted);
  const std::string name = name_workspace(revision, device, host_.interpreter(environment));
  const Key key{revision.run, name};
  if (auto known = recall(key)) return known;
  FileLock acquiring = acquiring_lock(*scope);
  acquiring.lock_shared();
  FileLock preparing(record(*scope, name, ".prepare"));
  preparing.lock(stop);
  if (auto known = recall(key)) return known;

  ApiClient api(coordinator_, {.stop = stop, .patience = kFetchPatience, .silence = kFetchSilence});
  const auto manifest = api.get("/snapshots/" + url_encode(revision.snapshot)).get<Manifest>();
  auto workspace = std::make_shared<Workspace>(scope, scope->workspaces() / name, find_importables(manifest),
                                               FileLock(record(*scope, name, ".use")), manifest, scope->jobs_lock());
  workspace->among_jobs.lock_shared();
  const fs::path ready = record(*scope, name, ".ready");
  let_go_(workspace->root);
  // Untrusted files serve one run only, and their links could lead a restoration anywhere.
  const bool needs_restoring = workspace->in_use.try_lock() && scope->trusted();
  if (!fs::exists(ready) || (needs_restoring && !restore(workspace->root, read_file(ready)))) {
    prepare(*workspace, revision, device, environment, api, log, stop);
    replace_file(ready, scope->trusted() ? take_inventory(workspace->root) : "");
  }
  fs::last_write_time(ready, fs::file_time_type::clock::now());
  workspace->in_use.lock_shared();

  const std::scoped_lock lock(mutex_);
  std::erase_if(live_, [](const auto& entry) { return entry.second.expired(); });
  live_[key] = workspace;
  return workspace;
}

void Workspaces::prepare(const Workspace& workspace, const Revision& revision, const Device& device,
                         const std::string& environment, ApiClient& api, JobLog& log, const std::stop_token& stop) {
  const Clock::time_point start = Clock::now();
  const Scope& scope = *workspace.scope;
  const std::string name = workspace.root.filename();
  discard(scope, name);
  if (scope.trusted()) evict_least_used(scope);
  // Written where no running job can put a link in its way.
  const fs::path draft = record(scope, name, ".draft");
  remove_tree(draft);
  check_out(api, revision.snapshot, workspace.manifest, host_.blobs(), draft);
  fs::rename(draft, workspace.root);
  if (revision.settings.build_command.empty()) return;
  try {
    run_build(host_, {workspace.scope, environment, device.is_gpu() ? &device : nullptr}, revision.settings, device,
              workspace.root / revision.settings.directory, log, stop);
  } catch (BuildFailure& failure) {
    failure.location = locate_fault(failure.output(), workspace.manifest, workspace.root, revision.settings.directory);
    if (!host_.disk().explains(failure.output(), start)) remember_failure({revision.run, name}, failure);
    throw;
  }
}

std::shared_ptr<const Workspace> Workspaces::recall(const Key& key) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [failed, failure] : failures_) {
    if (failed == key) throw BuildFailure(failure);
  }
  const auto known = live_.find(key);
  return known != live_.end() ? known->second.lock() : nullptr;
}

void Workspaces::remember_failure(const Key& key, const BuildFailure& failure) {
  const std::scoped_lock lock(mutex_);
  failures_.emplace_back(key, failure);
  if (failures_.size() > kKeptFailures) failures_.pop_front();
}

}  // namespace fleet
