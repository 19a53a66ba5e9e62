#pragma once

#include <nlohmann/json_fwd.hpp>

#include "shared/base/members.hpp"

namespace fleet {

using Json = nlohmann::json;

}  // namespace fleet

/// Has a large struct's JSON form compiled once, where FLEET_DEFINE_JSON stands, and not in each of its users.
#define FLEET_DECLARE_JSON(Type)                           \
  void write_json(::fleet::Json& json, const Type& value); \
  void read_json(const ::fleet::Json& json, Type& value)  // NOLINT(bugprone-macro-parentheses)
