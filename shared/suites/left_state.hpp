#pragma once

#include "shared/protocol/usage.hpp"

// When what test files leave in memory could make a suite end otherwise than its files do apart.

namespace fleet {

LeftState sum_up(const std::set<StateChange>& changes);
void add_state(LeftState& all, const LeftState& more);

/// Whether changes to those files may alter that state, or bring a test that meets it.
bool may_meet_state(const LeftState& state, const std::set<std::string>& changed_files);

}  // namespace fleet
