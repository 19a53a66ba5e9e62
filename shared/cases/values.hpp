#pragma once

#include "shared/cases/case.hpp"

namespace fleet {

/// Writes an input's values for one case. Without a range, floats are of the case's kind, and integers lie within ±10.
/// `is_second` holds for every second input that takes such kinds. Throws InputError if the tensor's dtype has no value
/// in the range.
void fill_input(const InputSpec& input, const Case& which, const TensorView& tensor, bool is_second = false);

}  // namespace fleet
