#pragma once

#include <functional>
#include <map>
#include <set>

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

using PathSet = std::set<std::string>;
using ContentReader = std::function<std::string(const SnapshotFile&)>;

/// A snapshot's files under every path that leads to them, links included. It refers to its manifest.
class SourceTree {
 public:
  SourceTree(const Manifest& manifest, ContentReader read);

  /// False where links lead in circles, so that the paths have no end.
  bool is_complete() const { return is_complete_; }
  /// A link to a folder stands for itself.
  const std::map<std::string, const SnapshotFile*>& files() const { return files_; }
  bool has(const std::string& path) const { return files_.contains(path); }
  std::string read(const std::string& path) const { return read_(*files_.at(path)); }

  /// The file at `path`, or all that the folder there holds.
  Strings under(const std::string& path) const;
  /// The files and folders, at any depth, whose paths end in this one. Its parts may be globs.
  Strings ending_in(const std::string& path) const;
  /// The paths at which the two trees differ.
  PathSet changes_since(const SourceTree& base) const;

 private:
  /// Returns whether that added any path.
  bool add_linked_folder(const SnapshotFile& link);

  ContentReader read_;
  std::map<std::string, const SnapshotFile*> files_;
  /// Files and folders, by their last part.
  std::map<std::string, PathSet> by_name_;
  bool is_complete_ = false;
};

/// "a/b" for "a/./c/../b/", and empty for the top.
std::string plain_path(const fs::path& path);

}  // namespace fleet
