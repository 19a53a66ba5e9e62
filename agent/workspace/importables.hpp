#pragma once

#include <map>
#include <string>

#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// The modules and packages that installing the snapshot could provide: each one's name, then its path. An import of
/// such a name from anywhere else may be an old copy that hides the change under test.
std::map<std::string, std::string> find_importables(const Manifest& manifest);

}  // namespace fleet
