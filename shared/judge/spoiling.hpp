#pragma once

#include "shared/tensor/store.hpp"

namespace fleet {

/// Wrong values for an output, on which a check is tried. They keep its form and stay finite, and integers stay within
/// the range that they had, so that a check cannot reject them by accident. None is the output itself.
Tensors spoil(const TensorView& output, TensorStore& room);

}  // namespace fleet
