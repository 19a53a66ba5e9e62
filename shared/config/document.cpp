#include "shared/config/document.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "shared/base/error.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMaxFileBytes = 4U << 20U;
constexpr std::ptrdiff_t kMaxDotsPerKey = 32;

/// The parser bounds the nesting of values, but recurses once for each part of a dotted key.
void check_key_depth(const std::string& text, const std::string& file_name) {
  std::size_t line = 1;
  std::ptrdiff_t dots = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\n') {
      ++line;
      dots = 0;
      quote = 0;
    } else if (quote != 0) {
      if (c == '\\' && quote == '"') ++i;
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'' || c == '#') {
      quote = c == '#' ? '\n' : c;
    } else if (c == ',' || c == '=') {
      dots = 0;
    } else if (c == '.' && ++dots > kMaxDotsPerKey) {
      throw InputError(fmt::format("{}:{}: a key has more than {} parts", file_name, line, kMaxDotsPerKey));
    }
  }
}

Node to_node(const toml::node& source, const std::string& file_name, toml::source_position position) {
  Node node{.where = fmt::format("{}:{}", file_name, std::max<std::uint32_t>(position.line, 1))};
  if (const auto* table = source.as_table()) {
    std::vector<std::pair<const toml::key*, const toml::node*>> entries;
    for (const auto& [key, value] : *table) entries.emplace_back(&key, &value);
    std::ranges::stable_sort(entries, [](auto a, auto b) { return a.first->source().begin < b.first->source().begin; });
    for (const auto& [key, value] : entries) {
      node.children.push_back(to_node(*value, file_name, key->source().begin));
      node.children.back().key = key->str();
    }
  } else if (const auto* array = source.as_array()) {
    node.kind = Node::Kind::array;
    for (const auto& item : *array) node.children.push_back(to_node(item, file_name, item.source().begin));
  } else if (const auto* text = source.as_string()) {
    node.kind = Node::Kind::string;
    node.text = text->get();
    if (node.text.find('\0') != std::string::npos) node.fail("a string cannot hold a NUL character");
  } else if (const auto* integer = source.as_integer()) {
    node.kind = Node::Kind::integer;
    node.integer = integer->get();
  } else if (const auto* real = source.as_floating_point()) {
    node.kind = Node::Kind::real;
    node.real = real->get();
  } else if (const auto* boolean = source.as_boolean()) {
    node.kind = Node::Kind::boolean;
    node.boolean = boolean->get();
  } else {
    node.kind = Node::Kind::date;
  }
  return node;
}

}  // namespace

const Node* Node::find(std::string_view child_key) const {
  const auto child = std::ranges::find(children, child_key, &Node::key);
  return child == children.end() ? nullptr : &*child;
}

void Node::fail(const std::string& message) const {
  throw InputError(where + ": " + message);
}

Node parse_document(std::string_view bytes, const std::string& file_name) {
  if (bytes.size() > kMaxFileBytes) throw InputError(file_name + ": a config file may be 4 MiB at most");
  // Old editors save accented comments in Latin-1, which TOML would refuse.
  const std::string text = storable(decode_text_file(bytes));
  check_key_depth(text, file_name);
  try {
    return to_node(toml::parse(text), file_name, {});
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("{}:{}: {}", file_name, error.source().begin.line, error.description()));
  }
}

}  // namespace fleet
