#pragma once

#include "shared/config/values.hpp"

namespace fleet {

// The keys that a spec lists in FLEET_KEYS. A member's type says how its key is read.

inline void read_key(const Node& node, std::string_view /*key*/, bool& value) {
  value = as_boolean(node);
}

inline void read_key(const Node& node, std::string_view /*key*/, DType& value) {
  value = as_dtype(node);
}

template <NamedEnum Enum>
void read_key(const Node& node, std::string_view key, Enum& value) {
  value = as_enum<Enum>(node, key);
}

template <typename T>
void read_key(const Node& node, std::string_view key, std::optional<T>& value) {
  read_key(node, key, value.emplace());
}

template <typename T>
void read_key(const Node& list, std::string_view key, std::vector<T>& values) {
  values = as_set(list, [key](const Node& item) {
    T value{};
    read_key(item, key, value);
    return value;
  });
}

template <typename Spec>
void read_keys(const Table& table, Spec& spec) {
  spec.for_each_key([&](std::string_view key, auto& member) {
    if (const Node* node = table.find(key)) read_key(*node, key, member);
  });
}

template <typename Spec>
Strings keys_of(const Spec& spec) {
  Strings keys;
  spec.for_each_key([&](std::string_view key, const auto& /*member*/) { keys.emplace_back(key); });
  return keys;
}

}  // namespace fleet
