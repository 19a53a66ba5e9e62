#pragma once

#include <functional>

#include "agent/system/scope.hpp"
#include "shared/base/files.hpp"

namespace fleet {

/// A folder among a scope's environments that is made once for its name, and then only read. Agents that share a state
/// folder share it.
struct Shelved {
  fs::path folder;
  /// What its maker returned.
  std::string record;
  /// Nobody removes it meanwhile.
  FileLock in_use;
};

/// `make` gets the empty folder. If it throws, nothing is left. Throws Stopped.
Shelved take_from_shelf(const Scope& scope, const std::string& name,
                        const std::function<std::string(const fs::path&)>& make, const std::stop_token& stop);
bool is_on_shelf(const Scope& scope, const std::string& name);
/// Without reading it, since it may have 100,000 files.
TreeSize measure_shelved(const Scope& scope, const std::string& name);
/// False if it is in use.
bool clear_from_shelf(const Scope& scope, const std::string& name);

}  // namespace fleet
