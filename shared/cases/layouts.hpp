#pragma once

#include "shared/cases/case.hpp"

namespace fleet {

/// Where a tensor's elements lie in its buffer, counted in elements.
struct Arrangement {
  Shape strides;
  std::int64_t start = 0;
  /// The buffer's size.
  std::int64_t span = 0;
  FLEET_MEMBERS(strides, start, span);
};

/// Whether a tensor of that rank can have the layout, and differs from a contiguous one by it.
bool can_have(Layout layout, std::size_t rank);
/// The layout that a case gives an input, declared or made.
Layout layout_of(const CaseSpace& space, const Case& which, const std::string& input, std::size_t rank);
Arrangement arrange(Layout layout, const Shape& shape, std::uint32_t seed);

}  // namespace fleet
