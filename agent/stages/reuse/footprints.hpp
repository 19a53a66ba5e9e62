#pragma once

#include "agent/stages/build/workshop.hpp"

namespace fleet {

/// A digest of all that a verdict rests on beside files: the config, the environment, the card and its driver.
std::string describe_setup(const Cell& cell, const Strings& earlier_failures, const Host& host);

/// From what the cell's attempt has used, without units. Unless that `was_seen`, it rests on everything.
Footprint take_footprint(const Cell& cell, bool was_seen, const Host& host);

/// Names what is not as a footprint had it, of the machine, the build's files and the run's variables.
std::optional<std::string> find_change_around(const Footprint& footprint, const Cell& cell);
/// Whether all that the machine has and the run tells is unchanged, where it is not known what was used of that.
bool has_same_world(const Footprint& footprint, const Cell& cell, const Host& host);

}  // namespace fleet
