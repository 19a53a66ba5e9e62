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

std::string name_workspace(const Shard& shard, const Device& device, const Interpreter& python) {
  const RunSettings& settings = shard.settings;
  if (settings.build_command.empty()) return sha256(shard.snapshot).substr(0, 20);
  return sha256(dump_json(Json::array({shard.snapshot, device.arch, settings.directory, settings.build_command,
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

void evict_least_used(const Scope& scope) {
  std::multimap<fs::file_time_type, std::string, std::greater<>> by_use;
  for (const auto& entry : fs::directory_iterator(scope.workspaces())) {
    std::error_code never_ready;
    const std::string name = entry.path().filename();
    by_use.emplace(fs::last_write_time(record(scope, name, ".ready"), never_ready), name);
  }
  std::size_t rank = 0;
  for (const auto& [time, name] : by_use) {
    if (++rank <= kKeptWorkspaces) continue;
    FileLock preparing(record(scope, name, ".prepare"));
    if (preparing.try_lock() && FileLock(record(scope, name, ".use")).try_lock()) discard(scope, name);
  }
}

}  // namespace

std::shared_ptr<const Workspace> Workspaces::acquire(const Shard& shard, const Device& device,
                                                     const std::string& environment, CellLog& log,
                                                     const std::stop_token& stop) {
  const std::shared_ptr<const Scope> scope = host_.scope_for(shard.run, shard.trusted);
  const std::string name = name_workspace(shard, device, host_.interpreter(environment));
  const Key key{shard.run, name};
  if (auto known = recall(key)) return known;
  FileLock preparing(record(*scope, name, ".prepare"));
  preparing.lock(stop);
  if (auto known = recall(key)) return known;

  ApiClient api(coordinator_, {.stop = stop, .patience = Seconds(60)});
  const auto manifest = api.get("/snapshots/" + url_encode(shard.snapshot)).get<Manifest>();
  auto workspace = std::make_shared<Workspace>(scope, scope->workspaces() / name, find_importables(manifest),
                                               FileLock(record(*scope, name, ".use")), manifest);
  const fs::path ready = record(*scope, name, ".ready");
  let_go_(workspace->root);
  const bool unused = workspace->in_use.try_lock();
  if (!fs::exists(ready) || (unused && !restore(workspace->root, read_file(ready)))) {
    discard(*scope, name);
    evict_least_used(*scope);
    check_out(api, shard.snapshot, manifest, host_.state() / "blobs", workspace->root);
    try {
      if (!shard.settings.build_command.empty()) {
        run_build(host_, {scope, environment, device.is_gpu() ? &device : nullptr}, shard.settings, device,
                  workspace->root / shard.settings.directory, log, stop);
      }
    } catch (BuildFailure& failure) {
      failure.location = locate_fault(failure.output(), manifest, workspace->root, shard.settings.directory);
      remember_failure(key, failure);
      throw;
    }
    replace_file(ready, take_inventory(workspace->root));
  }
  fs::last_write_time(ready, fs::file_time_type::clock::now());
  workspace->in_use.lock_shared();

  const std::scoped_lock lock(mutex_);
  std::erase_if(live_, [](const auto& entry) { return entry.second.expired(); });
  live_[key] = workspace;
  return workspace;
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
