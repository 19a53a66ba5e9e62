#include "agent/workspace/janitor.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "agent/system/leftovers.hpp"
#include "agent/workspace/shelf.hpp"
#include "agent/workspace/workspaces.hpp"
#include "shared/base/digest.hpp"

namespace fleet {
namespace {

constexpr Seconds kTick{0.25};
constexpr Seconds kShortestRest{2};
/// Rounds take a hundredth of a core at most, or a tenth while the agent waits for them.
constexpr double kRestPerRound = 100;
constexpr double kUrgentRestPerRound = 10;

enum class Cache : std::uint8_t { blob, kernel, workspace, environment, home };

struct CacheEntry {
  Cache cache;
  fs::path path;
  TreeSize size;
  /// Null for a blob.
  const Scope* scope = nullptr;
};

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(folder, error))) return paths;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

/// A kernel's files are found by its lock, which even a build that failed leaves.
TreeSize measure_kernel(const fs::path& lock) {
  TreeSize sum;
  for (const char* ending : {"", ".json", ".lock"}) {
    const TreeSize size = measure_tree(fs::path(lock).replace_extension(ending));
    sum = {sum.bytes + size.bytes, std::max(sum.last_use, size.last_use)};
  }
  return sum;
}

void list_caches_in(const Scope& scope, std::vector<CacheEntry>& entries, const std::stop_token& stop) {
  for (const fs::path& file : list_folder(scope.kernels())) {
    if (file.extension() == ".lock") entries.push_back({Cache::kernel, file, measure_kernel(file), &scope});
  }
  for (const fs::path& root : list_folder(scope.workspaces())) {
    const std::int64_t bytes =
        measure_tree(root, stop).bytes + measure_tree(scope.homes() / root.filename(), stop).bytes;
    entries.push_back({Cache::workspace, root, {bytes, last_use_of(scope, root.filename())}, &scope});
  }
  for (const fs::path& folder : list_folder(scope.environments()))
    entries.push_back({Cache::environment, folder, measure_shelved(scope, folder.filename()), &scope});
  // A tool's cache goes whole, since half of one can mislead it.
  for (const fs::path& path : list_folder(scope.home())) {
    for (const fs::path& each : path.filename() == ".cache" ? list_folder(path) : std::vector{path})
      entries.push_back({Cache::home, each, measure_tree(each, stop), &scope});
  }
}

std::vector<CacheEntry> list_caches(const Host& host, const std::stop_token& stop) {
  std::vector<CacheEntry> entries;
  for (const fs::path& blob : list_folder(host.blobs()))
    entries.push_back({Cache::blob, blob, measure_tree(blob, stop)});
  for (const auto& scope : host.trusted_scopes()) list_caches_in(*scope, entries, stop);
  std::ranges::sort(entries, {}, [](const CacheEntry& entry) { return entry.size.last_use; });
  return entries;
}

bool is_being_written(const CacheEntry& blob) {
  constexpr std::int64_t kLongestWrite = 30;
  return !is_sha256(blob.path.filename().string()) && std::time(nullptr) - blob.size.last_use < kLongestWrite;
}

/// False if it is in use.
bool evict(const CacheEntry& entry) {
  if (entry.cache == Cache::blob) return !is_being_written(entry) && fs::remove(entry.path);
  const Scope& scope = *entry.scope;
  if (entry.cache == Cache::workspace) return discard_if_unused(scope, entry.path.filename());
  if (entry.cache == Cache::environment) return clear_from_shelf(scope, entry.path.filename());
  FileLock lock = entry.cache == Cache::home ? scope.jobs_lock() : FileLock(entry.path);
  if (!lock.try_lock()) return false;
  if (entry.cache == Cache::kernel) {
    for (const char* ending : {".json", ""}) fs::remove(fs::path(entry.path).replace_extension(ending));
  }
  remove_tree(entry.path);
  return true;
}

/// One thing that cannot be removed must not save the rest.
template <typename Chore>
void try_to(Chore chore) {
  try {
    chore();
  } catch (const std::system_error& error) {
    spdlog::warn("cannot tidy up: {}", error.what());
  }
}

void remove_abandoned_files(const Host& host) {
  for (const fs::path& root : list_folder(host.untrusted_scopes())) {
    try_to([&] {
      if (is_abandoned_scope(root)) remove_tree(root);
    });
  }
  for (const auto& scope : host.trusted_scopes()) {
    try_to([&] { remove_stale_records(*scope); });
    try_to([&] {
      FileLock no_job = scope->jobs_lock();
      if (no_job.try_lock()) std::ranges::for_each(list_folder(scope->scratch()), remove_tree);
    });
  }
}

}  // namespace

Janitor::Janitor(const Host& host) : host_(host) {
  end_leftovers(host.owner());
  thread_ = std::jthread([this](const std::stop_token& stop) { work_until(stop); });
}

std::string Janitor::reason_to_pause() const {
  const Clock::time_point now = Clock::now();
  // A disk that is quite full spoils cells faster than a round could help.
  std::string reason = has_failed_to_make_room_ || host_.disk().was_full_since(now) ? host_.disk().shortage() : "";
  if (reason.empty() && awaits_idleness_) reason = "its caches are far over cache_gb, and are trimmed once no job runs";
  return reason;
}

void Janitor::work_until(const std::stop_token& stop) {
  std::optional<Clock::time_point> last_end;
  Seconds cost{0};
  do {
    const bool is_urgent = awaits_idleness_ || !host_.disk().shortage().empty();
    if (!is_urgent) has_failed_to_make_room_ = false;
    const Seconds rest = std::max(kShortestRest, cost * (is_urgent ? kUrgentRestPerRound : kRestPerRound));
    if ((last_end && since(*last_end) < rest) || (!has_news_.exchange(false) && !is_urgent)) continue;
    const Clock::time_point start = Clock::now();
    try {
      make_round(stop);
    } catch (const Stopped&) {
      return;
    }
    cost = since(start);
    last_end = Clock::now();
  } while (sleep_for(kTick, stop));
}

void Janitor::make_round(const std::stop_token& stop) {
  end_leftovers(host_.owner());
  remove_abandoned_files(host_);
  const std::vector<CacheEntry> entries = list_caches(host_, stop);
  const std::int64_t most = host_.settings().cache_bytes;
  std::int64_t total = 0;
  for (const CacheEntry& entry : entries) total += entry.size.bytes;

  std::int64_t busy_home_bytes = 0;
  for (const CacheEntry& entry : entries) {
    if (stop.stop_requested() || (total <= most && host_.disk().shortage().empty())) break;
    try_to([&] {
      if (evict(entry)) {
        total -= entry.size.bytes;
      } else if (entry.cache == Cache::home) {
        busy_home_bytes += entry.size.bytes;
      }
    });
  }
  if (total > most) has_news_ = true;
  awaits_idleness_ = busy_home_bytes > (2 * most) + kGigabyte;
  has_failed_to_make_room_ = !host_.disk().shortage().empty();
}

}  // namespace fleet
