#pragma once

#include <span>

#include "shared/judge/draws.hpp"

namespace fleet {

/// For each element of an integer output, whether it is a choice that the reference could have made. An index on
/// which the draws differ may point at any key that ties with the expected one's, but not twice. Any other integer must
/// lie within what the draws gave. `picked` is as for an Allowance.
std::vector<bool> find_admissible(const TensorView& actual, const TensorView& expected, const Draws& draws,
                                  std::span<const std::size_t> picked = {});

}  // namespace fleet
