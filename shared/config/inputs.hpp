#pragma once

#include "shared/config/op_spec.hpp"
#include "shared/config/reader.hpp"

namespace fleet {

/// Reads an op's `inputs`, `input_names` and `dims` into `spec`.
void read_inputs(const Table& op, OpSpec& spec);

}  // namespace fleet
