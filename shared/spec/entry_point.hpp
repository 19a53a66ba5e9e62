#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "shared/base/members.hpp"

namespace fleet {

FLEET_ENUM(Framework, numpy, pytorch, jax, tensorflow);

/// Where a piece of the user's code is.
struct EntryPoint {
  enum class Kind : std::uint8_t { module, file, script };

  Kind kind = Kind::module;
  /// A module's dotted name, or a path relative to the config file.
  std::string location;
  /// Empty for a script, and for a module that leaves the function to be found by the op's name.
  std::string function;

  std::string describe() const { return function.empty() ? location : location + ":" + function; }
  bool operator==(const EntryPoint&) const = default;
  FLEET_MEMBERS(kind, location, function);
};
constexpr auto enum_names(EntryPoint::Kind /*tag*/) {
  return std::array{"module", "file", "script"};
}

}  // namespace fleet
