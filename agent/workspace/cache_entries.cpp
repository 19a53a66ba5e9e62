#include "agent/workspace/cache_entries.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "agent/workspace/homes.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/error.hpp"
#include "shared/protocol/reuse.hpp"
#include "shared/snapshot/pack.hpp"

namespace fleet {
namespace {

struct SharedCache {
  std::string_view folder;
  /// How far below it the entries lie.
  std::ptrdiff_t depth;
};

constexpr std::array kSharedCaches{SharedCache{".triton/cache", 1}, SharedCache{".cache/torchinductor/fxgraph", 3},
                                   SharedCache{".cache/torchinductor/aotautograd", 2}, SharedCache{".ccache", 3}};
/// Triton's lists of files name them by their whole paths.
constexpr std::string_view kListPrefix = "__grp__";
constexpr std::string_view kHome = "{home}";

/// Locks, counters, and what is still being written.
bool is_passing(std::string_view name) {
  return name.starts_with('.') || name == "lock" || name == "stats" || name == "CACHEDIR.TAG" ||
         name.starts_with("tmp") || name.find(".tmp") != std::string_view::npos;
}

Strings names_in(const fs::path& folder) {
  Strings names;
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(folder, error))) return names;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (std::string name = entry->path().filename(); !is_passing(name) && storable(name) == name)
      names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

CacheEntryState look_at(const fs::path& entry) {
  CacheEntryState state;
  Strings names = names_in(entry);
  if (names.empty()) names.emplace_back();
  std::size_t sum = 0;
  for (const auto& name : names) {
    struct stat file{};
    if (lstat((name.empty() ? entry : entry / name).c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
    state.files.insert(fmt::format("{}/{}", name, file.st_ino));
    state.changed_at = std::max(state.changed_at, file.st_ctim.tv_sec);
    sum += std::hash<std::string>()(
        fmt::format("{} {} {}.{}", name, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec));
  }
  state.stamp = fmt::format("{:x}", sum);
  return state;
}

std::string relocated(std::string_view file, std::string text, std::string_view from, std::string_view to) {
  if (!file.starts_with(kListPrefix)) return text;
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && !is_passing(name) && name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

void require_of_a_cache(const std::string& name) {
  const auto holds_it = [&](const SharedCache& cache) {
    if (!name.starts_with(fmt::format("{}/", cache.folder))) return false;
    const Strings parts = split(name.substr(cache.folder.size()), '/');
    return std::ssize(parts) == cache.depth && std::ranges::all_of(parts, is_plain_name);
  };
  if (std::ranges::none_of(kSharedCaches, holds_it)) throw InputError("'" + abridged(name, 200) + "' is in no cache");
}

Fd open_parent(const Scope& scope, const fs::path& name) {
  return open_cache_folder(scope, name.parent_path());
}

}  // namespace

std::map<std::string, CacheEntryState> list_cache_entries(const Scope& scope) {
  std::map<std::string, CacheEntryState> entries;
  for (const SharedCache& cache : kSharedCaches) {
    Strings level{std::string(cache.folder)};
    for (std::ptrdiff_t depth = 0; depth < cache.depth; ++depth) {
      for (const auto& folder : std::exchange(level, {})) {
        for (const auto& name : names_in(scope.home() / folder)) level.push_back(fmt::format("{}/{}", folder, name));
      }
    }
    for (const auto& name : level) {
      if (CacheEntryState state = look_at(scope.home() / name); !state.files.empty()) entries[name] = std::move(state);
    }
  }
  return entries;
}

std::optional<std::string> pack_cache_entry(const Scope& scope, const std::string& name, const CacheEntryState& state) {
  std::string pack;
  for (const auto& listed : state.files) {
    const std::string file = listed.substr(0, listed.find('/'));
    auto content = read_file_within(scope.home(), file.empty() ? fs::path(name) : fs::path(name) / file);
    if (!content || pack.size() + content->size() > kLargestCompiledEntry - 1024) return std::nullopt;
    append_to_pack(pack, file);
    append_to_pack(pack, relocated(file, std::move(*content), scope.home().native(), kHome));
  }
  return pack;
}

void install_cache_entry(const Scope& scope, const std::string& name, std::string_view pack) {
  require_of_a_cache(name);
  const std::vector<std::string_view> parts = unpack(pack);
  if (parts.empty() || parts.size() % 2 != 0) throw InputError("a cache's entry is cut short");
  // Written where no running job can put a link in its way, or see half of it.
  const fs::path draft = scope.records() / "cache-draft";
  remove_tree(draft);
  if (parts.size() == 2 && parts.front().empty()) {
    write_file(draft, parts.back());
  } else {
    fs::create_directory(draft);
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      if (!is_plain_name(parts[i])) throw InputError("a cache's entry holds a file with a bad name");
      write_file(draft / parts[i], relocated(parts[i], std::string(parts[i + 1]), kHome, scope.home().native()));
    }
  }
  if (renameat(AT_FDCWD, draft.c_str(), open_parent(scope, name).get(), fs::path(name).filename().c_str()) != 0)
    remove_tree(draft);
}

void remove_cache_entry(const Scope& scope, const std::string& name) {
  const fs::path bin = scope.records() / "cache-draft";
  remove_tree(bin);
  if (renameat(open_parent(scope, name).get(), fs::path(name).filename().c_str(), AT_FDCWD, bin.c_str()) == 0)
    remove_tree(bin);
}

}  // namespace fleet
