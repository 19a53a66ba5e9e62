#include "cli/project/project_files.hpp"

#include <algorithm>

#include "cli/project/git.hpp"
#include "shared/base/error.hpp"
#include "shared/base/glob.hpp"
#include "shared/config/yaml.hpp"

namespace fleet {
namespace {

constexpr std::uintmax_t kLargestSource = 1U << 20U;

bool is_of_others(const std::string& file) {
  static const Strings folders =
      split("site-packages node_modules third_party third-party thirdparty 3rdparty external extern vendor _deps", ' ');
  return file.starts_with('.') ||
         std::ranges::any_of(split(file, '/'), [](const std::string& part) { return contains(folders, part); });
}

/// As Python's configparser reads it: an indented line goes on with the value before it, which Boost's reader refuses.
Node parse_ini(const std::string& text) {
  Node file;
  for (const auto& line : split(text, '\n')) {
    const std::string_view content = trim(line);
    if (content.empty() || content.starts_with('#') || content.starts_with(';')) continue;
    if (line.starts_with('[')) {
      file.children.push_back({.key = line.substr(1, line.find(']') - 1)});
      continue;
    }
    if (file.children.empty()) continue;
    std::vector<Node>& entries = file.children.back().children;
    if ((line.starts_with(' ') || line.starts_with('\t')) && !entries.empty()) {
      entries.back().text += '\n' + std::string(content);
    } else if (const std::size_t sign = content.find_first_of("=:"); sign != std::string_view::npos) {
      entries.push_back({.kind = Node::Kind::string,
                         .key = std::string(trim(content.substr(0, sign))),
                         .text = std::string(trim(content.substr(sign + 1)))});
    }
  }
  return file;
}

}  // namespace

ProjectFiles::ProjectFiles(fs::path folder) : folder_(std::move(folder)) {
  for (ListedFile& file : list_files(folder_)) {
    if (storable(file.path) == file.path) all_.push_back(std::move(file.path));  // A config can name no other.
  }
  std::ranges::sort(all_);
  std::ranges::remove_copy_if(all_, std::back_inserter(own_), is_of_others);
}

bool ProjectFiles::has_file(const std::string& path) const {
  return std::ranges::binary_search(all_, path);
}

bool ProjectFiles::has_folder(const std::string& path) const {
  const auto first = std::ranges::lower_bound(all_, path + '/');
  return path.empty() || (first != all_.end() && first->starts_with(path + '/'));
}

std::string ProjectFiles::text(const std::string& path) const {
  try {
    if (!has_file(path) || fs::file_size(folder_ / path) > kLargestSource) return {};
    return storable(decode_text_file(read_file(folder_ / path)));
  } catch (const std::system_error&) {
    return {};
  }
}

Node ProjectFiles::document(const std::string& path) {
  if (!has_file(path)) return {};
  try {
    if (path.ends_with(".toml")) return parse_document(text(path), path);
    return path.ends_with(".yml") || path.ends_with(".yaml") ? parse_yaml(text(path), path) : parse_ini(text(path));
  } catch (const InputError& error) {
    note(std::string("a file could not be read, and was passed over: ") + error.what());
    return {};
  }
}

std::string path_from(const std::string& folder, const std::string& path) {
  std::string whole = (fs::path(folder) / path).lexically_normal();
  if (whole.size() > 1 && whole.ends_with('/')) whole.pop_back();
  return whole == "." ? "" : whole;
}

bool lies_at(const std::string& path, const std::string& place) {
  if (place.empty() || path == place || path.starts_with(place + '/')) return true;
  return place.find('*') != std::string::npos && matches_glob(place + "/**", path);
}

const Node& node_at(const Node& node, const Strings& keys) {
  static const Node nothing;
  const Node* found = &node;
  for (const auto& key : keys) {
    found = found->find(key);
    if (found == nullptr) return nothing;
  }
  return *found;
}

const Node& node_at(const Node& node, std::initializer_list<std::string> keys) {
  const Strings listed(keys);
  return node_at(node, listed);
}

Strings lines_of(const Node& node) {
  if (node.kind == Node::Kind::string) return split(node.text, '\n');
  Strings lines;
  for (const Node& item : node.children) {
    if (node.kind == Node::Kind::array && item.kind == Node::Kind::string) lines.push_back(item.text);
  }
  return lines;
}

Strings words_of(const Node& node) {
  std::string all = join(lines_of(node), " ");
  std::ranges::replace(all, ',', ' ');
  return split(all, ' ');
}

}  // namespace fleet
