#pragma once

#include "agent/workspace/maker.hpp"

namespace fleet {

/// The image of the maker's environment as the registry has it now, with its own variables and Python. It is pulled
/// unless the scope has it. Throws as Maker::run() does.
std::shared_ptr<Environment> take_image(const Maker& maker);

}  // namespace fleet
