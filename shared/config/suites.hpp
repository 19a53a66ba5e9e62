#pragma once

#include "shared/config/reader.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

Strings suite_keys();
/// Reads what only a [[suites]] entry has.
void read_suite_keys(const Table& table, OpSpec& spec);

}  // namespace fleet
