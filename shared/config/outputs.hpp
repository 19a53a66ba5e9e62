#pragma once

#include "shared/config/reader.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

/// Reads what an op's outputs are, and how free they are: `output_dtype`, `quantised`, `unordered`, `check`, `random`
/// and `subset`.
void read_outputs(const Table& op, OpSpec& spec);

}  // namespace fleet
