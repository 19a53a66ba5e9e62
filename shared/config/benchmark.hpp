#pragma once

#include "shared/config/op_spec.hpp"
#include "shared/config/reader.hpp"

namespace fleet {

/// Reads an op's `benchmark` table, once the rest of the op is read.
void read_benchmark(const Node& node, OpSpec& op);

/// Throws InputError, about `what`, unless `fraction` can be the least change that counts.
void require_min_effect(std::string_view what, double fraction);

}  // namespace fleet
