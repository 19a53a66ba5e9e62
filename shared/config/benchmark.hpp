#pragma once

#include "shared/config/reader.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

/// Reads an op's `benchmark` table, once the rest of the op is read. A rival that it names is in `framework`.
void read_benchmark(const Node& node, Framework framework, OpSpec& op);

}  // namespace fleet
