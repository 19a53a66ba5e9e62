#pragma once

#include <optional>
#include <string>

#include "shared/base/members.hpp"

namespace fleet {

/// Asks that a test's failures block nothing for a time. It gives either `days` or `until`.
struct TestQuarantineRequest {
  std::string project;
  /// A test's name, in which `*` and `?` are wildcards.
  std::string test;
  std::string owner;
  std::string reason;
  std::optional<int> days;
  /// The last day, in UTC, as YYYY-MM-DD.
  std::optional<std::string> until;
  /// On GitHub, as "owner/name". Its runs have the quarantine even if the project is not linked to it.
  std::string repository;
  FLEET_MEMBERS(project, test, owner, reason, days, until, repository);
};

}  // namespace fleet
