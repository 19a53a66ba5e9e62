#pragma once

#include <string>

#include "shared/base/files.hpp"

namespace fleet {

/// A record of everything under `tree`, but for Python's byte code and the folder `spared`.
std::string take_inventory(const fs::path& tree, const fs::path& spared = {});
/// Removes what has been added since the inventory. False if anything in it has been changed or removed.
bool restore(const fs::path& tree, const std::string& inventory, const fs::path& spared = {});

}  // namespace fleet
