#pragma once

#include "shared/config/op_spec.hpp"
#include "shared/config/reader.hpp"

namespace fleet {

/// Reads an op's `inputs`, `input_names` and `dims` into `spec`. A dim that no input uses is refused, unless it is one
/// of `also_used`.
void read_inputs(const Table& op, OpSpec& spec, const Strings& also_used = {});

}  // namespace fleet
