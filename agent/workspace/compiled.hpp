#pragma once

#include <set>

#include "agent/system/job_log.hpp"
#include "agent/system/scope.hpp"
#include "shared/http/client.hpp"

// Keeps the compilers' caches of a scope sound, and in step with those of its project's other agents. A cache only
// saves time, so what goes wrong here is logged and no more. Both calls throw Stopped.

namespace fleet {

/// Whose compiled results are meant.
struct Stockroom {
  ApiClient& api;
  std::int64_t run = 0;
  std::string arch;
  JobLog& log;
};

/// Drops the entries that are damaged, and fetches those that are missing. Returns the run's ops that have recipes.
std::set<std::string> take_compiled(const Scope& scope, const Stockroom& from);
/// Notes what the new entries hold, and if it `shares`, sends them.
void give_compiled(const Scope& scope, const Stockroom& to, bool shares);

}  // namespace fleet
