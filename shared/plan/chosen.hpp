#pragma once

#include <set>

#include "shared/config/config.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

struct ChosenSubjects {
  /// In the config's order.
  std::vector<const Subject*> subjects;
  /// The names of those among them that another one needs.
  std::set<std::string> needed;
  /// The names of those that only `when` has left out.
  Strings not_due;
};

/// Those that the selection picks and whose event it is, with all that they need. Throws InputError for an unknown
/// name.
ChosenSubjects choose_subjects(const Config& config, const Selection& selection);
std::string describe_not_due(const ChosenSubjects& chosen, const Selection& selection);
/// A run of only some tests times nothing.
BenchmarkChoice benchmarks_for(const Selection& selection);

}  // namespace fleet
