#include "shared/config/document.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "shared/base/text.hpp"
#include "shared/config/limits.hpp"

namespace fleet {
namespace {

constexpr std::ptrdiff_t kMaxDotsPerKey = 32;
constexpr int kMaxDepth = 64;

/// The place just past the string or comment that begins at `start`.
std::size_t end_of_quoted(std::string_view text, std::size_t start) {
  const char quote = text[start];
  if (quote == '#') return std::min(text.find('\n', start), text.size());
  const std::string triple(3, quote);
  const std::string_view closer = std::string_view(triple).substr(text.substr(start).starts_with(triple) ? 0 : 2);
  for (std::size_t at = start + closer.size(); at < text.size(); at += text[at] == '\\' && quote == '"' ? 2 : 1) {
    if (closer.size() == 1 && (text[at] == quote || text[at] == '\n')) return at + 1;
    // The content of a string in three quotes may end in more of them.
    if (text.substr(at).starts_with(closer)) return std::min(text.find_first_not_of(quote, at), text.size());
  }
  return text.size();
}

/// The parser bounds the nesting of values, but recurses once for each part of a dotted key.
void check_key_depth(std::string_view text, const std::string& file_name) {
  std::ptrdiff_t dots = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '\n' || c == ',' || c == '=') dots = 0;
    if (c == '.' && ++dots > kMaxDotsPerKey) {
      throw ConfigError({file_name, static_cast<int>(std::ranges::count(text.substr(0, at), '\n')) + 1},
                        fmt::format("a key has more than {} parts", kMaxDotsPerKey));
    }
    at = c == '"' || c == '\'' || c == '#' ? end_of_quoted(text, at) : at + 1;
  }
}

Node to_node(const toml::node& source, const std::string& file_name, toml::source_position position, int depth) {
  Node node{.where = {file_name, std::max(static_cast<int>(position.line), 1)}};
  if (depth > kMaxDepth) node.fail(fmt::format("this is nested too deeply: the limit is {} levels", kMaxDepth));
  if (const auto* table = source.as_table()) {
    std::vector<std::pair<const toml::key*, const toml::node*>> entries;
    for (const auto& [key, value] : *table) entries.emplace_back(&key, &value);
    std::ranges::stable_sort(entries, [](auto a, auto b) { return a.first->source().begin < b.first->source().begin; });
    for (const auto& [key, value] : entries) {
      node.children.push_back(to_node(*value, file_name, key->source().begin, depth + 1));
      node.children.back().key = key->str();
      if (key->str().find('\0') != std::string::npos) node.children.back().fail("a key cannot hold a NUL character");
    }
  } else if (const auto* array = source.as_array()) {
    node.kind = Node::Kind::array;
    for (const auto& item : *array) node.children.push_back(to_node(item, file_name, item.source().begin, depth + 1));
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
  throw ConfigError(where, message);
}

Node parse_document(std::string_view bytes, const std::string& file_name) {
  require_config_size(bytes.size(), file_name);
  // Old editors save accented comments in Latin-1, which TOML would refuse.
  const std::string text = storable(decode_text_file(bytes));
  check_key_depth(text, file_name);
  try {
    return to_node(toml::parse(text), file_name, {}, 0);
  } catch (const toml::parse_error& error) {
    throw ConfigError({file_name, static_cast<int>(error.source().begin.line)}, std::string(error.description()));
  }
}

}  // namespace fleet
