#pragma once

#include "shared/config/op_spec.hpp"
#include "shared/config/reader.hpp"

namespace fleet {

Strings suite_keys();
/// Reads what only a [[suites]] entry has.
void read_suite_keys(const Table& table, OpSpec& spec);

}  // namespace fleet
