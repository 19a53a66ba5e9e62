#include "shared/plan/source_tree.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "shared/base/glob.hpp"

namespace fleet {
namespace {

constexpr int kDeepestLinks = 8;
constexpr std::size_t kMostPaths = 2 * kMaxSnapshotFiles;

}  // namespace

SourceTree::SourceTree(const Manifest& manifest, ContentReader read) : read_(std::move(read)) {
  std::vector<const SnapshotFile*> links;
  for (const SnapshotFile& file : manifest.files) {
    const SnapshotFile* target = file.link.empty() ? &file : manifest.resolve(file.path);
    files_[file.path] = target != nullptr ? target : &file;
    if (target == nullptr) links.push_back(&file);
  }
  for (int depth = 0; depth < kDeepestLinks && !is_complete_; ++depth) {
    is_complete_ = true;
    for (const SnapshotFile* link : links) {
      if (files_.size() > kMostPaths || add_linked_folder(*link)) is_complete_ = false;
    }
  }
  for (const auto& [path, file] : files_) {
    for (std::string rest = path; !rest.empty();) {
      const std::size_t slash = rest.rfind('/');
      if (!by_name_[rest.substr(slash + 1)].insert(rest).second) break;
      rest.resize(slash == std::string::npos ? 0 : slash);
    }
  }
}

bool SourceTree::add_linked_folder(const SnapshotFile& link) {
  const std::string target = plain_path(fs::path(link.path).parent_path() / link.link);
  const std::size_t before = files_.size();
  for (const auto& path : under(target)) {
    if (path == target || path.starts_with(link.path + '/')) continue;
    files_.emplace(link.path + '/' + path.substr(target.empty() ? 0 : target.size() + 1), files_.at(path));
  }
  return files_.size() > before;
}

Strings SourceTree::under(const std::string& path) const {
  Strings found = has(path) ? Strings{path} : Strings{};
  const std::string prefix = path.empty() ? "" : path + '/';
  for (auto file = files_.lower_bound(prefix); file != files_.end() && file->first.starts_with(prefix); ++file)
    found.push_back(file->first);
  return found;
}

Strings SourceTree::ending_in(const std::string& path) const {
  Strings parts = split(plain_path(path), '/');
  // What comes before the first name is unknown, or another way to the same place.
  parts.erase(parts.begin(),
              std::ranges::find_if(parts, [](const std::string& part) { return part != ".." && part != "*"; }));
  if (parts.empty()) return {};
  const std::string ending = '/' + join(parts, "/");
  const std::string& last = parts.back();
  const std::string fixed = last.substr(0, last.find_first_of("*?["));
  // Most paths can be ruled out by a part that has no wildcard, which is far quicker.
  const auto plain = std::ranges::find_if(
      parts, [](const std::string& part) { return part.find_first_of("*?[") == std::string::npos; });
  const std::string needed = plain != parts.end() ? *plain : "";
  Strings found;
  for (auto name = by_name_.lower_bound(fixed); name != by_name_.end() && name->first.starts_with(fixed); ++name) {
    if (name->first != last && fnmatch(last.c_str(), name->first.c_str(), 0) != 0) continue;
    std::ranges::copy_if(name->second, std::back_inserter(found), [&](const std::string& each) {
      return each.find(needed) != std::string::npos &&
             (('/' + each).ends_with(ending) || matches_glob("**" + ending, each));
    });
  }
  return found;
}

PathSet SourceTree::changes_since(const SourceTree& base) const {
  const auto content_of = [](const SnapshotFile* file) { return std::tie(file->digest, file->executable, file->link); };
  PathSet changed;
  for (const auto& [path, file] : files_) {
    const auto old = base.files_.find(path);
    if (old == base.files_.end() || content_of(old->second) != content_of(file) || old->second->path != file->path)
      changed.insert(path);
  }
  for (const auto& [path, file] : base.files_) {
    if (!has(path)) changed.insert(path);
  }
  return changed;
}

std::string plain_path(const fs::path& path) {
  const std::string plain = join(split(path.lexically_normal().string(), '/'), "/");
  return plain == "." ? "" : plain;
}

}  // namespace fleet
