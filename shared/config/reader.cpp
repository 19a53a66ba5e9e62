#include "shared/config/reader.hpp"

#include <fmt/core.h>

#include <cmath>

namespace fleet {
namespace {

std::string subject(const Node& node) {
  return node.key.empty() ? "this value" : "'" + node.key + "'";
}

}  // namespace

Table::Table(const Node* node, const std::string& title, const Strings& keys) : node_(node), title_(title) {
  if (node == nullptr) return;
  for (const Node& child : as_entries(*node)) {
    if (contains(keys, child.key)) continue;
    // Other CI systems have their own words for these.
    const Variables ours{{"env", "variables"},
                         {"run", "command"},
                         {"depends_on", "needs"},
                         {"allow_failure", "optional"},
                         {"continue-on-error", "optional"}};
    const bool has_own_word = ours.contains(child.key) && contains(keys, ours.at(child.key));
    const std::string cause = has_own_word
                                  ? fmt::format("unknown key '{}'; did you mean '{}'?", child.key, ours.at(child.key))
                                  : unknown_name("key", child.key, keys);
    child.fail(fmt::format("{}\n  {} takes: {}", cause, title, join(keys)));
  }
}

const Node& Table::require(std::string_view key) const {
  const Node* node = find(key);
  if (node == nullptr) node_->fail(fmt::format("{} needs '{}'", title_, key));
  return *node;
}

void fail_type(const Node& node, std::string_view expected) {
  node.fail(fmt::format("{} must be {}, not {}", subject(node), expected, name_of(node.kind)));
}

std::string as_string(const Node& node) {
  const bool typed_bare = node.from_command_line && !node.text.empty() && node.children.empty();
  if (node.kind != Node::Kind::string && !typed_bare) fail_type(node, "a string");
  return node.text;
}

std::string as_name(const Node& node) {
  std::string name = as_string(node);
  located(node, [&] { require_name(subject(node), name); });
  return name;
}

bool as_boolean(const Node& node) {
  if (node.kind != Node::Kind::boolean) fail_type(node, "true or false");
  return node.boolean;
}

double as_number(const Node& node) {
  if (node.kind == Node::Kind::integer) return static_cast<double>(node.integer);
  if (node.kind != Node::Kind::real) fail_type(node, "a number");
  if (!std::isfinite(node.real)) node.fail(subject(node) + " must be finite");
  return node.real;
}

double as_non_negative(const Node& node) {
  const double value = as_number(node);
  if (value < 0) node.fail(subject(node) + " cannot be negative");
  return value;
}

double as_seconds(const Node& node) {
  constexpr double kTenYears = 3.2e8;  // Longer waits would overflow the clocks' arithmetic.
  const double value = as_number(node);
  if (value <= 0) node.fail(subject(node) + " must be a number of seconds above 0");
  return std::min(value, kTenYears);
}

std::int64_t as_integer(const Node& node, std::int64_t least, std::int64_t most) {
  if (node.kind != Node::Kind::integer) fail_type(node, "an integer");
  if (node.integer < least) node.fail(fmt::format("{} must be at least {}", subject(node), least));
  if (node.integer > most) node.fail(fmt::format("{} must be at most {}", subject(node), most));
  return node.integer;
}

int as_positive_count(const Node& node) {
  return static_cast<int>(as_integer(node, 1));
}

std::vector<Node> as_items(const Node& node) {
  if (node.kind == Node::Kind::array) return node.children;
  if (node.kind != Node::Kind::string) fail_type(node, "a list");
  if (!node.from_command_line) return {node};

  std::string_view text = node.text;
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<Node> items;
  for (const auto& piece : split(text, ',')) {
    items.push_back({.kind = node.kind,
                     .key = node.key,
                     .where = node.where,
                     .text = std::string(trim(piece)),
                     .from_command_line = true});
  }
  return items;
}

Strings as_strings(const Node& node) {
  Strings strings;
  for (const Node& item : as_items(node)) strings.push_back(as_string(item));
  return strings;
}

const std::vector<Node>& as_entries(const Node& node) {
  if (node.kind != Node::Kind::table) fail_type(node, "a table");
  return node.children;
}

const std::vector<Node>& entries_at(const Node* table) {
  static const std::vector<Node> none;
  return table != nullptr ? as_entries(*table) : none;
}

Variables as_variables(const Node& node) {
  Variables variables;
  for (const Node& entry : as_entries(node)) {
    if (!is_identifier(entry.key)) entry.fail("'" + entry.key + "' cannot be a variable's name");
    const bool is_integer = entry.kind == Node::Kind::integer && entry.text.empty();
    variables[entry.key] = is_integer ? std::to_string(entry.integer) : as_string(entry);
  }
  return variables;
}

}  // namespace fleet
