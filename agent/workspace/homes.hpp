#pragma once

#include "agent/system/scope.hpp"

// A build has a HOME of its own, so that nothing which one snapshot installs there reaches another. Only caches are
// shared.

namespace fleet {

/// With links to the scope's caches.
void furnish_home(const Scope& scope, const fs::path& home);
/// If it holds nothing but those, so that jobs have the scope's.
void remove_if_unused(const fs::path& home);
/// Before each use, since a janitor may have removed one.
void provide_caches(const Scope& scope);
/// As list_written_since(), of the caches that are not known to go by content. A build may have left its product there.
std::string list_products_in_caches(const Scope& scope, std::int64_t since);

}  // namespace fleet
