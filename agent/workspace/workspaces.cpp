#include "agent/workspace/workspaces.hpp"

#include <set>

#include "agent/workspace/checkout.hpp"
#include "agent/workspace/compiled.hpp"
#include "agent/workspace/homes.hpp"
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

std::string name_workspace(const Revision& revision, const Device& device, const Environment& environment,
                           const std::string& software) {
  const RunSettings& settings = revision.settings;
  const Interpreter& python = environment.python;
  Json content = Json::array(
      {revision.snapshot, revision.owner, environment.id, python.executable, python.version, settings.caches});
  if (!settings.build_command.empty())
    content.push_back({device.arch, settings.directory, settings.build_command, settings.build_variables,
                       python.variables, software, device.is_gpu() ? Strings{} : settings.facts.archs});
  return sha256(dump_json(content)).substr(0, 20);
}

fs::path record(const Scope& scope, const std::string& name, const char* kind) {
  return scope.records() / (name + kind);
}

void discard(const Scope& scope, const std::string& name) {
  fs::remove(record(scope, name, ".ready"));
  remove_tree(scope.homes() / name);
  remove_tree(scope.workspaces() / name);
}

/// PyTorch builds them as tests run, and again only if their sources differ.
fs::path extensions_in(const Workspace& workspace) {
  return workspace.home() / ".cache/torch_extensions";
}

/// A build that was cut short leaves its lock, for which PyTorch would wait without end.
void unlock_extensions(const Workspace& workspace) {
  std::error_code error;
  if (fs::canonical(extensions_in(workspace), error) != extensions_in(workspace)) return;
  for (fs::recursive_directory_iterator entry(extensions_in(workspace), error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename() == "lock" && entry->is_regular_file(error)) fs::remove(entry->path(), error);
  }
}

/// Undoes what runs have added. False if they have changed what was there.
bool restore_workspace(const Workspace& workspace) {
  const auto read = [&](const char* kind) {
    return read_file(record(*workspace.scope, workspace.root.filename(), kind));
  };
  unlock_extensions(workspace);
  return restore(workspace.root, read(".ready")) && restore(workspace.home(), read(".home"), extensions_in(workspace));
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
    for (const char* kind : {".draft", ".home", ".ready", ".use", ".harvest", ".prepare"})
      remove_tree(record(scope, name, kind));
  }
}

std::optional<std::string> Workspaces::stamp_software(std::int64_t run, const Environment& environment,
                                                      const std::stop_token& stop) {
  const std::scoped_lock lock(stamps_mutex_);
  const Key key{run, environment.id};
  if (stamps_.size() > kKeptFailures) stamps_.erase(stamps_.begin());
  if (!stamps_.contains(key)) stamps_.emplace(key, host_.stamp_software(environment, stop));
  return stamps_.at(key);
}

std::set<std::string> Workspaces::stock_up(const Scope& scope, std::int64_t run, const Device& device, JobLog& log,
                                           const std::stop_token& stop) {
  const std::scoped_lock lock(stocks_mutex_);
  const Key key{run, scope.home().string() + device.arch};
  if (stocks_.size() > kKeptFailures) stocks_.erase(stocks_.begin());
  if (stocks_.contains(key)) return stocks_.at(key);
  ApiClient api(coordinator_, {.stop = stop, .silence = kFetchSilence});
  return stocks_[key] = take_compiled(scope, {api, run, device.arch, log});
}

std::shared_ptr<const Workspace> Workspaces::acquire(const Revision& revision, const Device& device, JobLog& log,
                                                     const std::stop_token& stop) {
  const std::set<std::string> secrets(revision.own_secrets.begin(), revision.own_secrets.end());
  std::string realm = revision.realm;
  for (const auto& secret : secrets) realm += '\n' + secret;
  const std::shared_ptr<const Scope> scope =
      revision.trusted ? host_.trusted_scope(realm) : host_.untrusted_scope(revision.run);
  ApiClient api(coordinator_, {.stop = stop, .patience = kFetchPatience, .silence = kFetchSilence});
  FileLock among_jobs = scope->jobs_lock();
  among_jobs.lock_shared();
  const std::shared_ptr<const Environment> environment =
      environments_.acquire(revision, revision.trusted ? host_.trusted_scope(revision.realm) : scope, api, log, stop);
  const bool builds = !revision.settings.build_command.empty();
  const std::optional<std::string> software =
      builds && revision.trusted ? stamp_software(revision.run, *environment, stop) : "";
  const std::string name =
      name_workspace(revision, device, *environment, software.value_or(host_.owner() + std::to_string(revision.run)));
  const Key key{revision.run, name};
  if (auto known = recall(key)) return known;
  FileLock acquiring = acquiring_lock(*scope);
  acquiring.lock_shared();
  FileLock preparing(record(*scope, name, ".prepare"));
  preparing.lock(stop);
  if (auto known = recall(key)) return known;

  const auto manifest = api.get("/snapshots/" + url_encode(revision.snapshot)).get<Manifest>();
  auto workspace =
      std::make_shared<Workspace>(scope, scope->workspaces() / name, find_importables(manifest),
                                  FileLock(record(*scope, name, ".use")), manifest, std::move(among_jobs), environment);
  if (revision.trusted)
    workspace->built_with = software.value_or("") + (environment->is_declared() ? environment->id : "");
  provide_caches(*scope, revision.settings.caches);
  workspace->ops_with_recipes = stock_up(*scope, revision.run, device, log, stop);
  const fs::path ready = record(*scope, name, ".ready");
  let_go_(workspace->root);
  // Untrusted files serve one run only, and their links could lead a restoration anywhere.
  const bool needs_restoring = workspace->in_use.try_lock() && scope->trusted();
  if (!fs::exists(ready) || (needs_restoring && !restore_workspace(*workspace))) {
    prepare(*workspace, revision, device, api, log, stop);
    replace_file(record(*scope, name, ".home"),
                 scope->trusted() ? take_inventory(workspace->home(), extensions_in(*workspace)) : "");
    replace_file(ready, scope->trusted() ? take_inventory(workspace->root) : "");
  }
  fs::last_write_time(ready, fs::file_time_type::clock::now());
  workspace->in_use.lock_shared();
  if (scope->trusted()) workspace->opens = std::make_unique<OpenWatch>(workspace->root);

  const std::scoped_lock lock(mutex_);
  std::erase_if(live_, [](const auto& entry) { return entry.second.expired(); });
  live_[key] = workspace;
  return workspace;
}

void Workspaces::prepare(const Workspace& workspace, const Revision& revision, const Device& device, ApiClient& api,
                         JobLog& log, const std::stop_token& stop) {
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
  furnish_home(scope, draft, revision.settings.caches);
  fs::rename(draft, workspace.home());
  if (revision.settings.build_command.empty()) return;
  try {
    run_build(host_,
              {.scope = workspace.scope,
               .environment = workspace.environment,
               .gpu = device.is_gpu() ? &device : nullptr,
               .home = workspace.home()},
              revision.settings, device, workspace.root, log, stop);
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
