#pragma once

#include <string>

#include "shared/base/files.hpp"

// Every process of a job inherits a variable that names its owner and its keeper. It is a leftover once that keeper is
// gone, which anyone can tell without a record, and so even after a crash.

namespace fleet {

constexpr const char* kMarkVariable = "FLEET_JOB";

/// The same for agents that share a state folder and see the same process numbers.
std::string name_owner(const fs::path& state);
/// For the program that this process is about to keep.
std::string make_mark(const std::string& owner);
/// Ends the owner's leftovers, with their descendants, and touches no other process.
void end_leftovers(const std::string& owner);

}  // namespace fleet
