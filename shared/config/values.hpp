#pragma once

#include <vector>

#include "shared/config/reader.hpp"
#include "shared/spec/op_spec.hpp"

// Values that several tables of the config take.

namespace fleet {

DType as_dtype(const Node& node);
std::vector<DType> as_dtypes(const Node& node);
Strings as_selectors(const Node& node);
Framework as_framework(const Node& node);
TolerancePreset as_preset(const Node& node);
std::uint64_t as_seed(const Node& node);
int as_case_count(const Node& node);
std::vector<ToleranceSpec> as_tolerances(const Node& node);
Invariants as_invariants(const Node& node);
/// A list of arguments, or a string for the shell.
Strings as_command(const Node& node);
/// Normalised, and refused if absolute: a run sees only its snapshot.
std::string as_relative_path(const Node& node, const std::string& path);

/// pkg.mod:func or file.py:func.
EntryPoint as_callable(const Node& node);
Strings as_paths(const Node& list);
/// An integer, or an expression whose syntax is checked.
std::string as_expression(const Node& node);
Strings as_shape(const Node& node);
std::vector<ValueKind> as_value_kinds(const Node& list);
std::vector<Layout> as_layouts(const Node& list);
/// A scalar or a list, as Python's json module reads it.
std::string as_literal(const Node& node);
/// A negative one counts from the end.
std::int64_t as_axis(const Node& node);
/// A dim's value.
std::int64_t as_extent(const Node& node);

}  // namespace fleet
