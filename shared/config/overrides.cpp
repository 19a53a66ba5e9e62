#include "shared/config/overrides.hpp"

#include <algorithm>

#include "shared/base/text.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMaxKeyParts = 32;

void mark(Node& node, const ConfigPlace& where) {
  node.where = where;
  node.from_command_line = true;
  for (Node& child : node.children) mark(child, where);
}

Node parse_value(std::string_view text) {
  try {
    Node document = parse_document("value = " + std::string(text), "--set");
    if (document.children.size() == 1) {
      Node value = std::move(document.children.front());
      if (value.kind != Node::Kind::string) value.text = text;
      return value;
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): what is not TOML is plain text.
  }
  return {.kind = Node::Kind::string, .text = storable(text)};
}

Strings split_key(std::string_view key) {
  std::string dotted(trim(key));
  std::ranges::replace(dotted, '[', '.');
  std::erase_if(dotted, [](char c) { return c == ']' || c == '"'; });
  return split(dotted, '.');
}

/// Advances `part` past the entry's name, which may itself hold dots.
Node& find_entry(Node& list, const Strings& parts, std::size_t& part, const Node& value) {
  for (std::size_t end = parts.size(); end > part; --end) {
    const auto first = parts.begin() + static_cast<std::ptrdiff_t>(part);
    const std::string wanted = join(Strings(first, first + static_cast<std::ptrdiff_t>(end - part)), ".");
    for (Node& entry : list.children) {
      if (const Node* name = entry.find("name"); name != nullptr && name->text == wanted) {
        part = end;
        return entry;
      }
    }
  }
  if (const auto index = parse_integer(parts[part]); index && *index >= 0 && *index < std::ssize(list.children)) {
    ++part;
    return list.children[static_cast<std::size_t>(*index)];
  }
  Strings names;
  for (const Node& entry : list.children) {
    if (const Node* name = entry.find("name")) names.push_back(name->text);
  }
  value.fail(unknown_name(list.key + " entry", parts[part], names));
}

/// Turns a short form into the table that it stands for, so that one of its keys can be set.
void expand_short_form(Node& node) {
  if (node.key == "invariants" && node.kind == Node::Kind::array) {
    node.kind = Node::Kind::table;
    for (Node& item : node.children)
      item = {.kind = Node::Kind::boolean, .key = item.text, .where = item.where, .boolean = true};
  } else if (node.kind == Node::Kind::real || node.kind == Node::Kind::integer) {
    Node atol = node;
    atol.key = "atol";
    const Node rtol{.kind = Node::Kind::real, .key = "rtol", .where = node.where};
    node = {.key = node.key, .where = node.where, .children = {atol, rtol}};
  }
}

}  // namespace

void apply_override(Node& root, const std::string& assignment) {
  const ConfigPlace where{"--set " + abridged(assignment, 200)};
  const auto equals = assignment.find('=');
  const Strings parts = split_key(std::string_view(assignment).substr(0, equals));
  if (equals == std::string::npos || parts.empty() || parts.size() > kMaxKeyParts) {
    throw ConfigError(where, "expected key=value, such as ci.parallel_jobs=8");
  }
  Node value = parse_value(trim(std::string_view(assignment).substr(equals + 1)));
  mark(value, where);

  Node* node = &root;
  for (std::size_t part = 0; part < parts.size();) {
    if (node->key == "invariants" || parts[part] == "atol" || parts[part] == "rtol") expand_short_form(*node);
    if (node->kind == Node::Kind::array) {
      node = &find_entry(*node, parts, part, value);
      continue;
    }
    if (node->kind != Node::Kind::table) value.fail("'" + node->key + "' is not a table");
    const auto child = std::ranges::find(node->children, parts[part], &Node::key);
    node = child != node->children.end() ? &*child
                                         : &node->children.emplace_back(Node{.key = parts[part], .where = where});
    ++part;
  }
  value.key = node->key;
  *node = std::move(value);
}

}  // namespace fleet
