#pragma once

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"
#include "shared/config/document.hpp"

namespace fleet {

/// A folder that `init` reads, and never runs. Paths are relative to it, and "" is its top.
class ProjectFiles {
 public:
  explicit ProjectFiles(fs::path folder);

  /// Sorted. Hidden folders and other projects' code are only among all_files().
  const Strings& own_files() const { return own_; }
  const Strings& all_files() const { return all_; }
  bool has_file(const std::string& path) const;
  bool has_folder(const std::string& path) const;
  /// Empty if it is missing, huge or unreadable.
  std::string text(const std::string& path) const;
  /// A TOML, YAML or INI file. It is empty if it is missing, or if it is faulty, which is noted.
  Node document(const std::string& path);

  /// For what the user must know: what was not found, or not understood.
  void note(const std::string& notice) { append_unique(notices_, notice); }
  const Strings& notices() const { return notices_; }

 private:
  fs::path folder_;
  Strings all_;
  Strings own_;
  Strings notices_;
};

/// `path` as seen from `folder`, without dots or a last slash.
std::string path_from(const std::string& folder, const std::string& path);
/// Whether `path` is `place`, or lies under it. `place` may be a glob.
bool lies_at(const std::string& path, const std::string& place);

/// An empty table if a key is missing.
const Node& node_at(const Node& node, const Strings& keys);
/// With a temporary vector, newer GCCs would take the result for a dangling reference.
const Node& node_at(const Node& node, std::initializer_list<std::string> keys);
/// A list's strings, or a string's lines.
Strings lines_of(const Node& node);
/// Those, split at spaces and commas.
Strings words_of(const Node& node);

}  // namespace fleet
