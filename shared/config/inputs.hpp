#pragma once

#include "shared/config/reader.hpp"
#include "shared/spec/case_space.hpp"

namespace fleet {

/// Reads an op's `inputs`, `input_names`, `init` and `dims` into `spec`. A dim that no input uses is refused, unless it
/// is one of `also_used`.
void read_inputs(const Table& op, CaseSpace& space, const Strings& also_used = {});

}  // namespace fleet
