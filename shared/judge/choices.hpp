#pragma once

#include <span>

#include "shared/judge/draws.hpp"

namespace fleet {

/// For each element of an integer output, whether it is a choice that the reference could have made. An element on
/// which all draws agree leaves none. An index must point at a key that ties with the expected one's, and may not be
/// given twice. Any other integer must lie within what the draws gave. `picked` is as for an Allowance.
std::vector<bool> find_admissible(const TensorView& actual, const TensorView& expected, const Draws& draws,
                                  std::span<const std::size_t> picked = {});

}  // namespace fleet
