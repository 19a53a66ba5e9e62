#pragma once

#include <optional>
#include <string>

#include "cli/project/file_stamp.hpp"
#include "shared/base/files.hpp"
#include "shared/base/process.hpp"

namespace fleet {

Captured git(const fs::path& directory, const Strings& arguments, const Variables& more = {});
/// Throws InputError with what git said, if it fails.
std::string git_output(const fs::path& directory, const Strings& arguments, const Variables& more = {});

struct ListedFile {
  std::string path;
  /// By the repository that it lies in, which may be a submodule.
  bool is_tracked = false;
  FileStamp stamp;
};

/// Files and links under `root`, relative to it: what git tracks, and what it would not ignore. Submodules and
/// nested repositories are included, and .gitignore files hold outside a repository too.
std::vector<ListedFile> list_files(const fs::path& root);

/// The name of a folder's repository, followed by its place in that; or without one, its own.
std::string name_after_repository(const fs::path& folder);

/// Where the repository that holds `file` keeps a Git LFS object, if it has fetched it.
std::optional<fs::path> find_lfs_object(const fs::path& file, const std::string& digest);

}  // namespace fleet
