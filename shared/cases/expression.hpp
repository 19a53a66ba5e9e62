#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "shared/spec/case_space.hpp"

// Integer expressions of dims: + - * / // %, brackets, min(a, b), max(a, b) and cdiv(a, b). Division rounds down.
// These throw InputError.

namespace fleet {

std::int64_t evaluate(std::string_view expression, const DimValues& dims);
std::vector<std::int64_t> evaluate_all(const Strings& expressions, const DimValues& dims);
/// The dims that an expression uses, once its syntax is checked.
Strings names_in_expression(std::string_view expression);

}  // namespace fleet
