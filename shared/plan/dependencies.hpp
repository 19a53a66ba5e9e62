#pragma once

#include "shared/plan/mentions.hpp"
#include "shared/plan/source_tree.hpp"

namespace fleet {

/// Follows what sources mention to the files of one tree. Search paths can be set in ways that nothing here could see,
/// so a module or a header is looked for in every folder.
class Dependencies {
 public:
  /// Commands and ops run in `folder`.
  Dependencies(const SourceTree& tree, fs::path folder, const PathSet& changed)
      : tree_(tree), folder_(std::move(folder)), changed_(changed) {}

  const SourceTree& tree() const { return tree_; }
  const fs::path& folder() const { return folder_; }

  /// The files that these may mean, where a source in the folder `beside` mentions them.
  PathSet resolve(const Mentions& mentions, const fs::path& beside) const;
  /// Whether any of `roots`, or any file that they lead to, has changed.
  bool lead_to_a_change(const PathSet& roots);

 private:
  /// Many sources mention the same large set of files, which they share.
  using Groups = std::vector<const PathSet*>;

  void add_module(const std::string& name, const fs::path& beside, PathSet& found) const;
  void add_header(const std::string& name, const fs::path& beside, PathSet& found) const;
  void add_named(const std::string& name, const fs::path& beside, PathSet& found) const;
  const PathSet* share(PathSet files) { return &*groups_.insert(std::move(files)).first; }
  Mentions read_mentions(const std::string& path) const;
  const Groups& used_by(const std::string& path);

  const SourceTree& tree_;
  fs::path folder_;
  const PathSet& changed_;
  std::set<PathSet> groups_;
  std::map<std::pair<Mention, std::string>, const PathSet*> meanings_;
  std::map<std::string, Groups> uses_;
  /// Those known to lead to no change.
  std::set<const PathSet*> unaffected_;
};

/// Whether it tells a build system what to build and to test.
bool describes_a_build(const fs::path& path);

}  // namespace fleet
