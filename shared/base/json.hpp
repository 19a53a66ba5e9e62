#pragma once

#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "shared/base/json_fwd.hpp"
#include "shared/base/names.hpp"

namespace fleet {

/// Throws InputError for a number outside these bounds.
void require_in_range(const Json& number, std::int64_t least, std::uint64_t most);

/// Throws InputError for malformed or absurdly nested text.
Json parse_json(std::string_view text);
/// Never throws: bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& json, int indent = -1);

/// The member `key` of an object, or null where it is missing. Throws InputError for anything but an object.
const Json* find_member(const Json& object, std::string_view key);
[[noreturn]] void throw_bad_member(std::string_view key, const std::exception& cause);

/// Missing members keep their defaults and unknown ones are ignored, so that versions can differ by a field.
template <typename T>
void read_member(const Json& object, std::string_view key, T& value) {
  const Json* member = find_member(object, key);
  try {
    if (member != nullptr) member->get_to(value);
  } catch (const std::exception& cause) {
    throw_bad_member(key, cause);
  }
}

/// The name of an object's only member. Throws InputError unless that is one of `tags`.
std::string find_tag(const Json& object, const Strings& tags);

/// For other programs' files, where null stands for a missing member.
template <typename T>
T member_or(const Json& object, std::string_view key, T fallback) {
  const Json* member = find_member(object, key);
  if (member != nullptr && !member->is_null()) read_member(object, key, fallback);
  return fallback;
}

/// Throws InputError unless it is there and a list.
const Json& list_in(const Json& object, std::string_view key);

template <typename T>
concept Record = requires { typename T::IsRecord; };

template <Record T>
void write_members(Json& json, const T& value) {
  if (json.is_null()) json = Json::object();
  value.for_each_member([&](std::string_view name, const auto& member) { json[std::string(name)] = member; });
}

template <Record T>
void read_members(const Json& json, T& value) {
  value.for_each_member([&](std::string_view name, auto& member) { read_member(json, name, member); });
}

// FLEET_DECLARE_JSON overloads these two.

template <Record T>
void write_json(Json& json, const T& value) {
  write_members(json, value);
}

template <Record T>
void read_json(const Json& json, T& value) {
  read_members(json, value);
}

}  // namespace fleet

namespace nlohmann {

/// The library's own conversion is a cast, which wraps a large integer and is undefined for a large real.
template <std::integral Integer>
struct adl_serializer<Integer> {
  static void to_json(auto& out, Integer value) { nlohmann::to_json(out, value); }
  static void from_json(const json& in, Integer& value) {
    using Limits = std::numeric_limits<Integer>;
    if constexpr (!std::same_as<Integer, bool>) fleet::require_in_range(in, Limits::min(), Limits::max());
    nlohmann::from_json(in, value);
  }
};

template <typename T>
struct adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

template <fleet::NamedEnum Enum>
struct adl_serializer<Enum> {
  static void to_json(json& out, Enum value) { out = fleet::name_of(value); }
  static void from_json(const json& in, Enum& value) {
    value = fleet::parse_name<Enum>("value", in.get<std::string>());
  }
};

template <fleet::Record T>
struct adl_serializer<T> {
  static void to_json(json& out, const T& value) {
    using fleet::write_json;
    write_json(out, value);
  }
  static void from_json(const json& in, T& value) {
    using fleet::read_json;
    read_json(in, value);
  }
};

/// An object with one member, which the alternative's `kTag` names.
template <fleet::Record... Kinds>
struct adl_serializer<std::variant<Kinds...>> {
  static void to_json(json& out, const std::variant<Kinds...>& value) {
    std::visit([&]<typename Kind>(const Kind& held) { out = json::object({{Kind::kTag, held}}); }, value);
  }
  static void from_json(const json& in, std::variant<Kinds...>& value) {
    const std::string tag = fleet::find_tag(in, {Kinds::kTag...});
    ((tag == Kinds::kTag ? fleet::read_member(in, tag, value.template emplace<Kinds>()) : void()), ...);
  }
};

}  // namespace nlohmann

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FLEET_DEFINE_JSON(Type)                             \
  void write_json(::fleet::Json& json, const Type& value) { \
    ::fleet::write_members(json, value);                    \
  }                                                         \
  void read_json(const ::fleet::Json& json, Type& value) {  \
    ::fleet::read_members(json, value);                     \
  }                                                         \
  static_assert(true)
// NOLINTEND(bugprone-macro-parentheses)
