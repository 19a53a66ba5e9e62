#pragma once

#include <algorithm>
#include <string_view>

namespace fleet {

/// Calls `visit` with each member and its name. `names` is their list, as the source spells it.
template <typename Visit, typename... Members>
void visit_named(Visit& visit, std::string_view names, Members&... members) {
  [[maybe_unused]] const auto next_name = [&names] {
    const std::string_view name = names.substr(0, names.find(','));
    names.remove_prefix(std::min(name.size() + 2, names.size()));
    return name;
  };
  (visit(next_name(), members), ...);
}

}  // namespace fleet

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
