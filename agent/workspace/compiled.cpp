#include "agent/workspace/compiled.hpp"

#include <fmt/core.h>
#include <sys/sysinfo.h>

#include <algorithm>

#include "agent/workspace/cache_entries.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/protocol/reuse.hpp"
#include "shared/snapshot/pack.hpp"

namespace fleet {
namespace {

constexpr std::size_t kBytesAtOnce = std::size_t{16} << 20U;

using Entries = std::map<std::string, CacheEntryState>;

std::int64_t boot_time() {
  struct sysinfo system{};
  sysinfo(&system);
  return std::time(nullptr) - system.uptime;
}

/// What each entry held when it was last known to be sound. One at a time has it.
class Seals {
 public:
  Seals(const Scope& scope, JobLog& log) : scope_(scope), log_(log), lock_(scope.records() / "compiled.lock") {
    lock_.lock();
    try {
      if (fs::exists(file())) sealed_ = parse_json(read_file(file())).get<Entries>();
    } catch (const std::exception&) {
      is_lost_ = true;
    }
  }

  void expect(const std::string& name, const std::string& digest) { expected_[name] = digest; }

  /// Calls `take` with the pack of each entry that is new. Without it, those stay unsealed.
  void check(const std::function<void(const std::string&, const std::string&)>& take) {
    Entries found = list_cache_entries(scope_);
    bool has_news = is_lost_ || std::erase_if(sealed_, [&](const auto& old) { return !found.contains(old.first); }) > 0;
    for (auto& [name, state] : found) {
      const auto old = sealed_.find(name);
      if (old != sealed_.end() && old->second.stamp == state.stamp) continue;
      has_news = true;
      const std::optional<std::string> pack = pack_cache_entry(scope_, name, state);
      state.digest = pack ? sha256(*pack) : "";
      const bool is_known = state.digest == (old != sealed_.end() ? old->second.digest : expected_[name]);
      if (!is_known && is_damaged(state, old != sealed_.end() ? &old->second : nullptr)) {
        log_.remark(name + " is damaged, and is dropped from the cache");
        remove_cache_entry(scope_, name);
        sealed_.erase(name);
      } else if (is_known || take) {
        if (!is_known && pack) take(name, *pack);
        sealed_[name] = std::move(state);
      }
    }
    if (has_news) replace_file(file(), dump_json(sealed_));
    is_lost_ = false;
  }

 private:
  fs::path file() const { return scope_.records() / "compiled.json"; }

  /// Of one that differs from its seal, if it has one. A power cut may have spoilt what was never sealed.
  bool is_damaged(const CacheEntryState& now, const CacheEntryState* sealed) const {
    return sealed != nullptr ? std::ranges::includes(sealed->files, now.files)
                             : is_lost_ || now.changed_at < boot_time();
  }

  const Scope& scope_;
  JobLog& log_;
  FileLock lock_;
  Entries sealed_;
  Variables expected_;
  bool is_lost_ = false;
};

std::string route(const Stockroom& room, std::string_view action) {
  return fmt::format("/agent/runs/{}/compiled{}?arch={}", room.run, action, url_encode(room.arch));
}

/// Returns how many came whole.
std::size_t fetch(const Scope& scope, const Stockroom& from, const std::vector<CompiledEntry>& wanted, Seals& seals) {
  Strings names;
  for (const CompiledEntry& entry : wanted) names.push_back(entry.name);
  const std::string reply = from.api.exchange("POST", route(from, "/fetch"), dump_json({{"names", names}}));
  const std::vector<std::string_view> packs = unpack(reply);
  std::size_t whole = 0;
  for (std::size_t i = 0; i < std::min(packs.size(), wanted.size()); ++i) {
    if (sha256(packs[i]) != wanted[i].digest) continue;
    install_cache_entry(scope, wanted[i].name, packs[i]);
    seals.expect(wanted[i].name, wanted[i].digest);
    ++whole;
  }
  return whole;
}

void attempt(JobLog& log, const std::function<void()>& work) {
  try {
    work();
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    log.remark(std::string("compiled results could not be shared: ") + error.what());
  }
}

}  // namespace

std::set<std::string> take_compiled(const Scope& scope, const Stockroom& from) {
  CompiledStock stock;
  attempt(from.log, [&] {
    Seals seals(scope, from.log);
    seals.check(nullptr);
    stock = from.api.get(route(from, "")).get<CompiledStock>();
    std::erase_if(stock.entries, [&](const CompiledEntry& entry) { return fs::exists(scope.home() / entry.name); });
    std::size_t fetched = 0;
    for (auto next = stock.entries.begin(); next != stock.entries.end();) {
      std::vector<CompiledEntry> batch;
      for (std::size_t bytes = 0; next != stock.entries.end() && bytes < kBytesAtOnce; ++next)
        bytes += static_cast<std::size_t>(batch.emplace_back(*next).size) + 4096;
      fetched += fetch(scope, from, batch, seals);
    }
    if (fetched == 0) return;
    seals.check(nullptr);
    from.log.remark(fmt::format("fetched {} that other agents have compiled", count_of(fetched, "result")));
  });
  return stock.ops;
}

void give_compiled(const Scope& scope, const Stockroom& to, bool shares) {
  attempt(to.log, [&] {
    std::string batch;
    const auto send = [&] {
      if (batch.empty()) return;
      attempt(to.log, [&] { to.api.exchange("POST", route(to, ""), batch, kPackType); });
      batch.clear();
    };
    Seals(scope, to.log).check([&](const std::string& name, const std::string& pack) {
      if (!shares) return;
      append_to_pack(batch, name);
      append_to_pack(batch, pack);
      if (batch.size() > kBytesAtOnce) send();
    });
    send();
  });
}

}  // namespace fleet
