#pragma once

#include <nlohmann/json_fwd.hpp>

namespace fleet {

using Json = nlohmann::json;

}  // namespace fleet

/// Declares a struct's JSON form without the cost of the JSON header. FLEET_DEFINE_JSON defines it.
#define FLEET_DECLARE_JSON(Type)                        \
  void to_json(::fleet::Json& json, const Type& value); \
  void from_json(const ::fleet::Json& json, Type& value)  // NOLINT(bugprone-macro-parentheses)
