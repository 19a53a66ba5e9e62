#pragma once

#include <span>

#include "shared/protocol/runs.hpp"

namespace fleet {

/// Whose share of the fleet a run draws on.
struct Claimant {
  Priority priority = Priority::pull_request;
  /// Its repository, where that is known.
  std::string project;
  std::string owner;

  bool operator==(const Claimant&) const = default;
};

/// The device seconds that a claimant has lately been given, for cells of one selector.
struct UsedShare {
  Claimant claimant;
  std::string target;
  double seconds = 0;
};

/// Which of those that wait is served next. Priorities share a device 64 to 8 to 1, projects share a priority's part
/// equally, and people a project's. Among equals, the first wins. `waiting` is not empty.
std::size_t choose_claimant(std::span<const Claimant* const> waiting, std::span<const UsedShare* const> usage);

}  // namespace fleet
