#pragma once

#include "agent/system/scope.hpp"
#include "shared/base/fd.hpp"
#include "shared/base/text.hpp"

// Each workspace has a HOME of its own, so that nothing which one snapshot leaves there reaches another. Only caches
// are shared: the known ones, and those that a config names.

namespace fleet {

/// With links to the scope's caches.
void furnish_home(const Scope& scope, const fs::path& home, const Strings& named_caches);
/// Before each use, since a janitor may have removed one.
void provide_caches(const Scope& scope, const Strings& named_caches);
/// A folder in the scope's home, which is made if need be. It throws rather than follow a link that a job has put
/// there.
Fd open_cache_folder(const Scope& scope, const fs::path& folder);

}  // namespace fleet
