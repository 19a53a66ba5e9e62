#pragma once

#include <map>
#include <set>

#include "agent/system/scope.hpp"
#include "shared/base/members.hpp"
#include "shared/base/text.hpp"

// The entries of the compilers' caches in a scope's home, which go by content and so can move between machines. Jobs
// write there, so no link is followed.

namespace fleet {

/// A file, or a folder of files that belong together.
struct CacheEntryState {
  /// Changes whenever one of its files does.
  std::string stamp;
  /// Each file's name and inode. Compilers put a new file in an old one's place, and never write into it.
  std::set<std::string> files;
  /// When it was last changed, in seconds since 1970.
  std::int64_t changed_at = 0;
  /// Of what pack_cache_entry() gave for it; empty if unknown.
  std::string digest;
  FLEET_MEMBERS(stamp, files, changed_at, digest);
};

/// By their paths in the home, and without digests.
std::map<std::string, CacheEntryState> list_cache_entries(const Scope& scope);
/// The same on any machine. Nothing if it cannot be read, or is too large.
std::optional<std::string> pack_cache_entry(const Scope& scope, const std::string& name, const CacheEntryState& state);
/// Unless it is there already. Throws for a name that is of no cache, or a pack that is damaged.
void install_cache_entry(const Scope& scope, const std::string& name, std::string_view pack);
void remove_cache_entry(const Scope& scope, const std::string& name);

}  // namespace fleet
