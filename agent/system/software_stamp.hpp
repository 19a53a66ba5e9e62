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

}  // namespace fleet
