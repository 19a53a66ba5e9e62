#include "shared/base/json.hpp"

#include <fmt/core.h>

#include <utility>

namespace fleet {
namespace {

/// Copying and printing JSON recurse, so depth is bounded before anything is built.
void check_depth(std::string_view text) {
  constexpr int kMaxDepth = 64;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxDepth) {
      throw InputError(fmt::format("JSON is nested more than {} levels deep", kMaxDepth));
    }
  }
}

std::string without_library_prefix(std::string_view message) {
  return storable(message.starts_with("[json.") ? message.substr(message.find("] ") + 2) : message);
}

}  // namespace

void require_in_range(const Json& number, std::int64_t least, std::uint64_t most) {
  bool fits = true;
  if (number.is_number_unsigned()) {
    fits = number.get_ref<const std::uint64_t&>() <= most;
  } else if (number.is_number_integer()) {
    const std::int64_t integer = number.get_ref<const std::int64_t&>();
    fits = integer >= least && std::cmp_less_equal(integer, most);
  } else if (number.is_number_float()) {
    // One past the greatest is a power of two, which a double holds exactly.
    const double real = number.get_ref<const double&>();
    fits = real >= static_cast<double>(least) && real < static_cast<double>(most) + 1;
  }
  if (!fits) throw InputError(fmt::format("{} is not from {} to {}", number.dump(), least, most));
}

Json parse_json(std::string_view text) {
  check_depth(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw InputError("invalid JSON: " + abridged(without_library_prefix(error.what()), 300));
  }
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const Json* find_member(const Json& object, std::string_view key) {
  if (!object.is_object()) throw InputError(fmt::format("expected an object, found {}", object.type_name()));
  const auto member = object.find(key);
  return member == object.end() ? nullptr : &*member;
}

void throw_bad_member(std::string_view key, const std::exception& cause) {
  throw InputError(fmt::format("{}: {}", key, without_library_prefix(cause.what())));
}

std::string find_tag(const Json& object, const Strings& tags) {
  if (!object.is_object() || object.size() != 1) throw InputError("expected an object with one member");
  const std::string& tag = object.begin().key();
  if (!contains(tags, tag)) throw InputError(unknown_name("kind", tag, tags));
  return tag;
}

const Json& list_in(const Json& object, std::string_view key) {
  const Json* list = find_member(object, key);
  if (list == nullptr || !list->is_array()) throw InputError(fmt::format("it has no list '{}'", key));
  return *list;
}

}  // namespace fleet
