#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shared/config/place.hpp"

namespace fleet {

/// A TOML value that remembers where it was written.
struct Node {
  enum class Kind : std::uint8_t { table, array, string, integer, real, boolean, date };

  Kind kind = Kind::table;
  /// Its key in the table that holds it.
  std::string key;
  ConfigPlace where;
  /// A string's content. For other scalars, what was typed after --set, if anything.
  std::string text;
  std::int64_t integer = 0;
  double real = 0;
  bool boolean = false;
  /// Shells strip quotes, so a value from --set is read more leniently.
  bool from_command_line = false;
  /// In the order written.
  std::vector<Node> children;

  const Node* find(std::string_view child_key) const;
  /// Throws ConfigError.
  [[noreturn]] void fail(const std::string& message) const;
};

constexpr auto enum_names(Node::Kind /*tag*/) {
  return std::array{"a table", "a list", "a string", "an integer", "a number", "a boolean", "a date"};
}

/// Throws InputError naming the file and line.
Node parse_document(std::string_view bytes, const std::string& file_name);

}  // namespace fleet
