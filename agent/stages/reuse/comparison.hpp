#pragma once

#include "agent/stages/build/workshop.hpp"

namespace fleet {

/// What still holds of one precedent.
struct Holding {
  const Precedent* precedent = nullptr;
  /// The files that differ from its.
  const std::set<std::string>* changed_files = nullptr;
  /// The units that rest on nothing which has changed.
  std::set<std::string> units;
  /// Neither did anything else in its processes, and no file has come or gone.
  bool is_untouched = true;
};

/// One for each precedent. It runs none of the project's code. Throws ApiError, BuildFailure or Stopped.
std::vector<Holding> compare_precedents(const std::vector<Precedent>& precedents, const Cell& cell,
                                        const std::string& snapshot, const Workshop& workshop);

}  // namespace fleet
