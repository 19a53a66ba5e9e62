#pragma once

#include "shared/tensor/tensor.hpp"

namespace fleet {

/// The content of a .npy file. What numpy has no dtype for is widened to float32, which is exact.
std::string format_npy(const TensorView& tensor);

}  // namespace fleet
