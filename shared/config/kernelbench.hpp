#pragma once

#include "shared/config/reader.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

/// Reads the `task` and `solution` of an op that is a KernelBench or a robust-kbench task, and sets its defaults.
void read_kernelbench_task(const Table& op, OpSpec& spec);

}  // namespace fleet
