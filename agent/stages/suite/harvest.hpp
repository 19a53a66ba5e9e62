#pragma once

#include "agent/stages/suite/built_suite.hpp"

namespace fleet {

/// The files that a command writes. Make it before the command starts.
class Harvest {
 public:
  /// Cells share a workspace. With `alone`, no other such harvest of it is under way while this one lives.
  Harvest(const BuiltSuite& built, Strings globs, bool alone);

  /// Those that have been written since, in order.
  std::vector<fs::path> fresh_files() const;
  /// Also those that were there before, but are not the snapshot's: the build has made them.
  std::vector<fs::path> made_files() const;
  /// Those for which there is no file.
  Strings idle_globs() const;
  /// Calls `take` with each one's path and content. Throws InputError, naming the file, if a glob has none or if `take`
  /// throws that.
  void read_each(const std::function<void(const fs::path&, const std::string&)>& take) const;
  /// As a config would name it.
  std::string name_of(const fs::path& file) const;

 private:
  /// A file's inode, and when that last changed.
  using Stamps = std::map<fs::path, std::array<std::int64_t, 3>>;

  Stamps find(const std::string& glob) const;
  std::vector<fs::path> fresh_among(const Stamps& files) const;

  const BuiltSuite& built_;
  Strings globs_;
  std::optional<FileLock> lock_;
  Stamps before_;
};

}  // namespace fleet
