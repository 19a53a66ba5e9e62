#include "cli/project/git.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

/// Each path follows a letter for its status, and a space.
Strings ask_git(const fs::path& root) {
  // A folder that its repository ignores, or that has none, is listed as if it were a new repository.
  const bool is_top = fs::exists(root / ".git");
  const int ignored = git(root, {"check-ignore", "--quiet", "."}).status.code;
  if (ignored == 1 || (is_top && ignored == 0)) {
    return split(git_output(root, {"ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"}), '\0');
  }
  const TempDir empty;
  git_output(empty.path(), {"init", "--quiet", "--bare", "--template="});
  return split(git_output(root, {"--git-dir", empty.path(), "--work-tree", root, "ls-files", "-z", "-t", "--others",
                                 "--exclude-standard"}),
               '\0');
}

std::vector<ListedFile> walk_without_git(const fs::path& root) {
  std::vector<ListedFile> files;
  for (fs::recursive_directory_iterator entry(root), end; entry != end; ++entry) {
    const fs::path name = entry->path().filename();
    if (name == ".gitignore") throw InputError("git must be installed, to honour " + entry->path().string());
    if (name == ".git") {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() || entry->is_regular_file()) {
      files.push_back({entry->path().lexically_relative(root), false, stamp_file(entry->path())});
    }
  }
  return files;
}

}  // namespace

Captured git(const fs::path& directory, const Strings& arguments, const Variables& more) {
  // A git hook that calls us passes these on, and they would point every submodule at the outer repository.
  Variables variables = current_variables();
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"})
    variables.erase(name);
  for (const auto& [name, value] : more) variables[name] = value;
  Command command{.argv = {"git"}, .variables = variables, .directory = directory};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return capture(command);
}

std::string git_output(const fs::path& directory, const Strings& arguments, const Variables& more) {
  Captured result = git(directory, arguments, more);
  if (!result.status.ok()) throw InputError(fmt::format("git failed in {}: {}", directory.string(), trim(result.err)));
  return std::move(result.out);
}

std::vector<ListedFile> list_files(const fs::path& root) {
  if (!find_program("git")) return walk_without_git(root);
  std::vector<ListedFile> files;
  for (const auto& entry : ask_git(root)) {
    std::string path = entry.substr(2);
    if (path.ends_with('/')) path.pop_back();
    const FileStamp stamp = stamp_file(root.native() + '/' + path);
    if (stamp.is_link() || stamp.is_file()) {
      files.push_back({std::move(path), !entry.starts_with('?'), stamp});
    } else if (stamp.is_folder() && fs::exists(root / path / ".git")) {
      for (const auto& inner : list_files(root / path))
        files.push_back({path + '/' + inner.path, inner.is_tracked, inner.stamp});
    }
  }
  return files;
}

std::string name_after_repository(const fs::path& folder) {
  if (std::error_code absent; !fs::is_directory(folder, absent)) return folder.filename();
  // Status 1 is for a folder that a repository holds and does not ignore.
  if (!find_program("git") ||
      (!fs::exists(folder / ".git") && git(folder, {"check-ignore", "--quiet", "."}).status.code != 1))
    return folder.filename();
  const auto ask = [&](const Strings& arguments) { return std::string(trim(git(folder, arguments).out)); };
  std::string place = ask({"config", "remote.origin.url"});
  // A worktree has the name of the clone that it belongs to.
  if (place.empty()) place = fs::weakly_canonical(folder / ask({"rev-parse", "--git-common-dir"}));
  std::ranges::replace(place, ':', '/');
  Strings steps = split(place.substr(0, place.find('?')), '/');
  std::erase(steps, ".git");
  std::string name = steps.empty() ? folder.filename().string() : steps.back();
  if (name.ends_with(".git")) name.resize(name.size() - 4);
  for (const auto& step : split(ask({"rev-parse", "--show-prefix"}), '/')) name += '-' + step;
  return name;
}

std::optional<fs::path> find_lfs_object(const fs::path& file, const std::string& digest) {
  if (!find_program("git")) return std::nullopt;
  const fs::path folder = file.parent_path();
  const Captured repository = git(folder, {"rev-parse", "--git-common-dir"});
  const std::string storage(trim(git(folder, {"config", "lfs.storage"}).out));
  const fs::path object = folder / trim(repository.out) / (storage.empty() ? "lfs" : storage) / "objects" /
                          digest.substr(0, 2) / digest.substr(2, 2) / digest;
  return repository.status.ok() && fs::is_regular_file(object) ? std::optional(object) : std::nullopt;
}

}  // namespace fleet
