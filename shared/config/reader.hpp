#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "shared/base/environment.hpp"
#include "shared/base/error.hpp"
#include "shared/base/names.hpp"
#include "shared/config/document.hpp"

namespace fleet {

/// Reads a table whose keys are known up front, and refuses any other with the nearest valid one.
class Table {
 public:
  /// `node` may be null: a table that was not written reads as an empty one.
  Table(const Node* node, const std::string& title, const Strings& keys);

  const Node* find(std::string_view key) const { return node_ != nullptr ? node_->find(key) : nullptr; }
  const Node& require(std::string_view key) const;

  /// Leaves `value` alone where the key is missing.
  template <typename T, typename Convert>
  void read(std::string_view key, T& value, Convert convert) const {
    if (const Node* node = find(key)) value = convert(*node);
  }

 private:
  const Node* node_;
  std::string title_;
};

[[noreturn]] void fail_type(const Node& node, std::string_view expected);

std::string as_string(const Node& node);
/// Not empty, not too long to show, and free of control characters.
std::string as_name(const Node& node);
bool as_boolean(const Node& node);
double as_number(const Node& node);
double as_non_negative(const Node& node);
double as_seconds(const Node& node);
std::int64_t as_integer(const Node& node, std::int64_t least,
                        std::int64_t most = std::numeric_limits<std::int32_t>::max());
int as_positive_count(const Node& node);

/// A list's items. A lone string is a list of one, or from --set, a list separated by commas.
std::vector<Node> as_items(const Node& node);
Strings as_strings(const Node& node);
const std::vector<Node>& as_entries(const Node& node);
/// None where it is null.
const std::vector<Node>& entries_at(const Node* table);
Variables as_variables(const Node& node);

/// Runs `parse`, giving any InputError the node's place.
template <typename Parse>
auto located(const Node& node, Parse parse) {
  try {
    return parse();
  } catch (const InputError& error) {
    node.fail(error.what());
  }
}

template <NamedEnum Enum>
Enum as_enum(const Node& node, std::string_view kind) {
  const std::string name = as_string(node);
  return located(node, [&] { return parse_name<Enum>(kind, name); });
}

/// Converts each item of a list, and drops repeats.
template <typename Convert>
auto as_set(const Node& node, Convert convert) {
  std::vector<decltype(convert(node))> values;
  for (const Node& item : as_items(node)) {
    auto value = convert(item);
    if (std::find(values.begin(), values.end(), value) == values.end()) values.push_back(std::move(value));
  }
  return values;
}

}  // namespace fleet
