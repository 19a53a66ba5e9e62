#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace fleet {

/// Takes the first from a list as the source spells it, such as "a, b".
constexpr std::string_view take_name(std::string_view& names) {
  const std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(name.size() + 2, names.size()));
  return name;
}

template <std::size_t Count>
constexpr auto split_names(std::string_view names) {
  std::array<std::string_view, Count> split;
  for (std::string_view& name : split) name = take_name(names);
  return split;
}

constexpr std::size_t count_names(std::string_view names) {
  return static_cast<std::size_t>(std::count(names.begin(), names.end(), ',')) + 1;
}

/// Calls `visit` with each member and its name.
template <typename Visit, typename... Members>
void visit_named(Visit& visit, [[maybe_unused]] std::string_view names, Members&... members) {
  (visit(take_name(names), members), ...);
}

}  // namespace fleet

// NOLINTBEGIN(bugprone-macro-parentheses)
/// An enum whose values are named as the source spells them.
#define FLEET_ENUM(Name, ...)                                                                       \
  enum class Name : std::uint8_t { __VA_ARGS__ };                                                   \
  constexpr auto enum_names(Name) {                                                                 \
    constexpr auto kNames = ::fleet::split_names<::fleet::count_names(#__VA_ARGS__)>(#__VA_ARGS__); \
    return kNames;                                                                                  \
  }                                                                                                 \
  static_assert(true)
// NOLINTEND(bugprone-macro-parentheses)

#define FLEET_VISITOR(function, ...)                                      \
  void function(auto visit) {                                             \
    ::fleet::visit_named(visit, #__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                       \
  void function(auto visit) const {                                       \
    ::fleet::visit_named(visit, #__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                       \
  static_assert(true)

/// Inside a struct, lists the members that make up its JSON form.
#define FLEET_MEMBERS(...) \
  using IsRecord = void;   \
  FLEET_VISITOR(for_each_member, __VA_ARGS__)

/// Inside a spec, lists the members that are read from config keys of their own names, by their types alone.
#define FLEET_KEYS(...) FLEET_VISITOR(for_each_key, __VA_ARGS__)
