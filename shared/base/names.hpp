#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "shared/base/error.hpp"
#include "shared/base/members.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// An enum is named by an overload of enum_names(), found by argument, that lists its spellings in order.
/// FLEET_ENUM makes one.
template <typename Enum>
concept NamedEnum = requires(Enum value) { enum_names(value); };

template <NamedEnum Enum>
std::string name_of(Enum value) {
  return std::string(enum_names(value).at(static_cast<std::size_t>(value)));
}

template <NamedEnum Enum>
Strings all_names() {
  const auto names = enum_names(Enum{});
  return Strings(names.begin(), names.end());
}

template <NamedEnum Enum>
Enum parse_name(std::string_view kind, std::string_view name) {
  const auto names = enum_names(Enum{});
  const std::string wanted = lower(name);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == wanted) return static_cast<Enum>(i);
  }
  throw InputError(unknown_name(kind, name, all_names<Enum>()));
}

}  // namespace fleet
