#include "cli/project/commits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/project/git.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/error.hpp"

namespace fleet {
namespace {

std::string first_line(std::string_view output) {
  return std::string(output.substr(0, output.find('\n')));
}

bool has_changes(const Project& project, const Manifest& manifest) {
  if (!git(project.root, {"--no-optional-locks", "diff", "--quiet", "--no-ext-diff", "HEAD", "--", "."}).status.ok())
    return true;
  if (!git(project.root, {"cat-file", "-e", "HEAD:./" + project.config_path()}).status.ok()) return true;
  const Strings untracked = split(git_output(project.root, {"ls-files", "-z", "--others", "--exclude-standard"}), '\0');
  return std::ranges::any_of(
      untracked, [&](const std::string& path) { return path.ends_with('/') || manifest.resolve(path) != nullptr; });
}

/// Writes what a commit has under `folder` of a working tree to `target`, and the same for each submodule that is
/// checked out. Returns the files' paths below `target`.
Strings export_folder(const fs::path& folder, const std::string& commit, const fs::path& target) {
  const TempDir scratch;
  const Variables own_index{{"GIT_INDEX_FILE", scratch.path() / "index"}};
  if (!git(folder, {"read-tree", commit}, own_index).status.ok())
    throw InputError(fmt::format("{} lacks commit {}; fetch it", folder.string(), commit));
  git_output(folder, {"checkout-index", "--all", "--prefix=" + (scratch.path() / "tree/").string()}, own_index);
  const fs::path written = scratch.path() / "tree" / first_line(git_output(folder, {"rev-parse", "--show-prefix"}));
  if (!fs::is_directory(written)) return {};
  fs::remove(target);
  fs::rename(written, target);

  Strings paths;
  for (const auto& entry : split(git_output(folder, {"ls-files", "-z", "--stage"}, own_index), '\0')) {
    const fs::path path = entry.substr(entry.find('\t') + 1);
    const Strings fields = split(entry, ' ');
    if (fields.at(0) != "160000") {
      paths.push_back(path);
    } else if (fs::exists(folder / path / ".git")) {
      for (const auto& inner : export_folder(folder / path, fields.at(1), target / path)) paths.push_back(path / inner);
    }
  }
  return paths;
}

}  // namespace

std::string folder_in_repository(const fs::path& folder) {
  return find_program("git") ? storable(first_line(git(folder, {"rev-parse", "--show-prefix"}).out)) : "";
}

std::string find_repository(const fs::path& root) {
  if (!find_program("git")) return {};
  std::string url = first_line(git(root, {"remote", "get-url", "origin"}).out);
  std::ranges::replace(url, ':', '/');
  Strings steps = split(url, '/');
  if (steps.size() < 3) return {};
  const std::string& server = steps[steps.size() - 3];
  if (steps.back().ends_with(".git")) steps.back().resize(steps.back().size() - 4);
  const bool is_github = server.substr(server.rfind('@') + 1).starts_with("github.") || server.ends_with(".ghe.com");
  return is_github ? storable(steps[steps.size() - 2] + '/' + steps.back()) : "";
}

Source describe_source(const Project& project, const Manifest& manifest) {
  if (!find_program("git")) return {};
  const Captured head = git(project.root, {"log", "-1", "--no-show-signature", "--format=%H %ct"});
  const Strings fields = split(trim(head.out), ' ');
  if (!head.status.ok() || fields.size() != 2) return {};
  const std::string ref = first_line(git(project.root, {"symbolic-ref", "--quiet", "HEAD"}).out);
  const Captured no_older = git(project.root, {"rev-list", "--count", "--max-age=" + fields[1], fields[0], "--"});
  constexpr std::string_view kBranches = "refs/heads/";
  return {fields[0],
          ref.starts_with(kBranches) ? storable(ref.substr(kBranches.size())) : "",
          parse_integer(fields[1]).value_or(0),
          has_changes(project, manifest),
          folder_in_repository(project.root),
          find_repository(project.root),
          0,
          {},
          static_cast<int>(parse_integer(trim(no_older.out)).value_or(0))};
}

Strings list_ancestors(const Project& project, const std::string& commit) {
  if (commit.empty() || first_line(git(project.root, {"rev-parse", "--is-shallow-repository"}).out) != "false")
    return {};
  const std::string most = fmt::format("--max-count={}", kMostAncestors);
  return split(git_output(project.root, {"rev-list", "--first-parent", most, commit, "--"}), '\n');
}

std::string resolve_commit(const Project& project, const std::string& ref) {
  if (!find_program("git")) throw InputError("git must be installed, to find a commit");
  if (!git(project.root, {"rev-parse", "--git-dir"}).status.ok())
    throw InputError(
        fmt::format("{} is not in a git repository, so it has no commit '{}'", project.root.string(), ref));
  // In two steps, since a suffix would become part of a ref that searches, such as ":/fix".
  std::string found = ref;
  for (const char* suffix : {"", "^{commit}"}) {
    const Captured answer = git(project.root, {"rev-parse", "--verify", "--quiet", "--end-of-options", found + suffix});
    found = first_line(answer.out);
    if (!answer.status.ok() || found.starts_with('^'))
      throw InputError(fmt::format("'{}' names no commit here; if the clone is shallow, fetch more of it", ref));
  }
  return found;
}

Strings commits_between(const Project& project, const std::string& good, const std::string& bad) {
  if (good == bad || !git(project.root, {"merge-base", "--is-ancestor", good, bad}).status.ok())
    throw InputError(fmt::format("the good commit, {:.12}, must be an ancestor of the bad one, {:.12}", good, bad));
  const auto list = [&](const char* walk) {
    return split(git_output(project.root, {"rev-list", walk, "--reverse", good + ".." + bad, "--"}), '\n');
  };
  // If the good commit came in by a merge, the first parents before that lack it, and say nothing.
  const Strings descendants = list("--ancestry-path");
  Strings commits = list("--first-parent");
  commits.erase(commits.begin(), std::ranges::find_first_of(commits, descendants));
  return commits;
}

std::string subject_of(const Project& project, const std::string& commit) {
  return first_line(git_output(project.root, {"log", "-1", "--no-show-signature", "--format=%s", commit, "--"}));
}

CommitSnapshot::CommitSnapshot(const Project& project, const std::string& commit)
    : config_path_(project.config_path()) {
  const fs::path root = fs::canonical(folder_.path()) / "project";
  const Strings paths = export_folder(project.root, commit, root);
  for (const char* name : {"fleet.toml", "gpuemu.toml"}) {
    const std::string other = fs::path(config_path_).replace_filename(name);
    if (!contains(paths, config_path_) && contains(paths, other)) config_path_ = other;
  }
  snapshot_ = snapshot_files(root, paths, config_path_);
}

}  // namespace fleet
