#pragma once

#include <string>

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// A record of everything under `tree`, Python's byte code aside.
std::string take_inventory(const fs::path& tree);
/// Removes what has been added since the inventory. False if anything in it has been changed or removed.
bool restore(const fs::path& tree, const std::string& inventory);

/// The files that were written from that time on, in seconds since 1970, but for those in the `skipped` folders of the
/// tree.
std::string list_written_since(const fs::path& tree, std::int64_t since, const Strings& skipped);
/// Whether each is still as it was listed.
bool are_unchanged(const std::string& listed);

}  // namespace fleet
