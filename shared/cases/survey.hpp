#pragma once

#include "shared/cases/shrink.hpp"

namespace fleet {

/// The `dims` line that keeps the generator to the sizes that an op takes, as far as trying one dim at a time can
/// tell. `turns_down` says whether the op refuses a case. Empty if no size was found that it takes.
std::string suggest_dims(const CaseSpace& space, const Case& refused, const Trying& turns_down);

}  // namespace fleet
