#pragma once

#include <optional>
#include <stop_token>

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// Changes whenever a file does that a sandbox with these `readable` folders could build with, but for the `hidden`.
/// Nothing if they are too many to look at in a few seconds. Throws Stopped.
std::optional<std::string> stamp_software(const Strings& readable, const std::vector<fs::path>& hidden,
                                          const std::stop_token& stop);

/// When one of those files last changed, came or went, in seconds since 1970. Throws Stopped.
double find_last_change(const Strings& readable, const std::vector<fs::path>& hidden, const std::stop_token& stop);

/// Of a file, or of all under a folder, by names and sizes. Machines from one image agree on it. Throws Stopped.
std::string stamp_tree(const fs::path& path, bool with_times, const std::stop_token& stop);
/// Of the names in a folder.
std::string stamp_listing(const fs::path& folder);

}  // namespace fleet
