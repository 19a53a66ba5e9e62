#include "shared/config/yaml.hpp"

#include <yaml-cpp/yaml.h>

#include <set>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Aliases can make a small file stand for a vast or endless tree.
constexpr int kMostNodes = 100'000;
constexpr std::size_t kMostBytes = 4U << 20U;
constexpr int kMostDepth = 32;

void read_scalar(const YAML::Node& source, Node& node) {
  node.kind = Node::Kind::string;
  node.text = source.Scalar();
  if (node.text.find('\0') != std::string::npos) node.fail("a string cannot hold a NUL character");
  if (source.Tag() != "?") return;  // It is quoted.
  const std::string word = lower(node.text);
  if (contains({"true", "false", "yes", "no", "on", "off"}, word)) {
    node.kind = Node::Kind::boolean;
    node.boolean = contains({"true", "yes", "on"}, word);
  } else if (const auto integer = parse_integer(word)) {
    std::tie(node.kind, node.integer) = std::pair(Node::Kind::integer, *integer);
  } else if (const auto real = parse_number(word); real && word.find('n') == std::string::npos) {
    std::tie(node.kind, node.real) = std::pair(Node::Kind::real, *real);
  }
}

class YamlReader {
 public:
  explicit YamlReader(std::string file_name) : file_name_(std::move(file_name)) {}

  Node read(const YAML::Node& source, const YAML::Mark& mark, int depth) {
    Node node{.where = {file_name_, std::max(mark.line, 0) + 1}};
    bytes_ += source.Scalar().size();
    if (++nodes_ > kMostNodes || bytes_ > kMostBytes || depth > kMostDepth)
      node.fail("this is too large, or nested too deeply");
    if (source.IsNull()) node.text = "null";
    if (source.IsScalar()) read_scalar(source, node);
    if (source.IsSequence()) node.kind = Node::Kind::array;
    std::set<std::string> keys;
    for (const auto& entry : source) {
      if (source.IsSequence()) {
        node.children.push_back(read(entry, entry.Mark(), depth + 1));
        continue;
      }
      Node child = read(entry.second, entry.first.Mark(), depth + 1);
      child.key = read(entry.first, entry.first.Mark(), depth + 1).text;
      if (!keys.insert(child.key).second) child.fail("'" + child.key + "' is given twice");
      node.children.push_back(std::move(child));
    }
    return node;
  }

 private:
  std::string file_name_;
  int nodes_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

Node parse_yaml(std::string_view bytes, const std::string& file_name) {
  if (bytes.size() > kMostBytes) throw InputError(file_name + ": a config file may be 4 MiB at most");
  try {
    return YamlReader(file_name).read(YAML::Load(storable(decode_text_file(bytes))), {}, 0);
  } catch (const YAML::Exception& error) {
    throw ConfigError({file_name, std::max(error.mark.line, 0) + 1}, error.msg);
  }
}

bool is_null(const Node& node) {
  return node.text == "null" && node.children.empty() && (node.kind == Node::Kind::table || node.from_command_line);
}

Json as_json(const Node& node) {
  if (is_null(node)) return nullptr;
  switch (node.kind) {
    case Node::Kind::integer: return node.integer;
    case Node::Kind::real: return node.real;
    case Node::Kind::boolean: return node.boolean;
    case Node::Kind::string:
    case Node::Kind::date: return node.text;
    default: break;
  }
  Json json = node.kind == Node::Kind::array ? Json::array() : Json::object();
  for (const Node& child : node.children) (json.is_array() ? json.emplace_back() : json[child.key]) = as_json(child);
  return json;
}

}  // namespace fleet
