#pragma once

#include "shared/config/reader.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

/// Reads what an op is tried with and held to, once its code, inputs and dims are read.
void read_expectations(const Table& op, OpSpec& spec);

/// The table [tool.gpucheck.tolerances] of a pyproject.toml. Throws InputError naming the file and line.
std::vector<ToleranceSpec> read_gpucheck_overrides(std::string_view bytes, const std::string& file_name);

}  // namespace fleet
