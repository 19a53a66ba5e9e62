#pragma once

#include <string>

#include "shared/base/files.hpp"

namespace fleet {

/// A record of everything under `tree`, but for Python's byte code and the extensions that PyTorch builds.
std::string take_inventory(const fs::path& tree);
/// Removes what has been added since the inventory. False if anything in it has been changed or removed.
bool restore(const fs::path& tree, const std::string& inventory);

}  // namespace fleet
