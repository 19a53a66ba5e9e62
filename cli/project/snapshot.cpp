#include "cli/project/snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/project/credentials.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/glob.hpp"
#include "shared/base/json.hpp"
#include "shared/snapshot/pack.hpp"

namespace fleet {
namespace {

std::string read_source(const fs::path& source, const std::string& path) {
  try {
    if (fs::file_size(source) > kMaxFileBytes) {
      throw InputError(fmt::format("'{}' is larger than {} MiB; add it to .gitignore", path, kMaxFileBytes >> 20U));
    }
    return read_file(source);
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

class SnapshotBuilder {
 public:
  explicit SnapshotBuilder(fs::path root) : root_(std::move(root)) {}

  void add_link(const std::string& path) {
    const fs::path link = root_ / path;
    std::error_code circular;
    const fs::path target = fs::weakly_canonical(link.parent_path() / fs::read_symlink(link), circular);
    if (circular || !is_within(target, root_)) {
      outside_.push_back(path);
      return;
    }
    snapshot_.manifest.files.push_back({.path = path, .link = target.lexically_relative(link.parent_path())});
  }

  void add_file(const std::string& path) {
    fs::path source = root_ / path;
    const bool executable = (fs::status(source).permissions() & fs::perms::owner_exec) != fs::perms::none;
    std::string content = read_source(source, path);
    const auto pointed_to = parse_lfs_pointer(content);
    if (const auto object = pointed_to ? find_lfs_object(source, *pointed_to) : std::nullopt) {
      source = *object;
      content = read_source(source, path);
    }
    const std::string digest = sha256(content);
    if (pointed_to && digest != *pointed_to) pointers_.push_back(path);
    snapshot_.manifest.files.push_back({path, digest, std::ssize(content), executable});
    snapshot_.sources.emplace(digest, source);
  }

  LocalSnapshot finish() {
    if (!pointers_.empty()) {
      throw InputError(fmt::format("these are Git LFS pointers, not the files themselves: {}; run 'git lfs pull'",
                                   some_of(pointers_)));
    }
    if (!outside_.empty()) {
      snapshot_.warnings.push_back(
          fmt::format("links that lead outside {} are left out: {}", root_.string(), some_of(outside_)));
    }
    validate(snapshot_.manifest);
    return std::move(snapshot_);
  }

 private:
  fs::path root_;
  LocalSnapshot snapshot_;
  Strings pointers_;
  Strings outside_;
};

/// The config, a file that it names, or a test, without which a run could pass and prove less.
bool is_indispensable(const Project& project, const std::string& path) {
  const auto is_named = [&](const FileReference& file) {
    return (project.file.path.parent_path() / file.path).lexically_normal() == project.root / path;
  };
  const auto is_suite = [](const Subject& subject) { return subject.spec.is<SuiteSpec>(); };
  const bool is_test = matches_any_glob({"**/test_*.py", "**/*_test.py", "**/conftest.py"}, path) &&
                       !matches_glob("**/site-packages/**", path);
  return path == project.config_path() || std::ranges::any_of(project.config.files, is_named) ||
         (is_test && std::ranges::any_of(project.config.subjects, is_suite));
}

}  // namespace

LocalSnapshot snapshot_files(const fs::path& root, const Strings& files, const std::string& config_path,
                             const std::stop_token& stop) {
  std::set<std::string> paths(files.begin(), files.end());
  std::erase_if(paths, [](const std::string& path) { return ("/" + path).find("/__pycache__/") != std::string::npos; });
  if (paths.size() > kMaxSnapshotFiles) {
    throw InputError(
        fmt::format("{} holds more than {} files; add some to .gitignore", root.string(), kMaxSnapshotFiles));
  }
  SnapshotBuilder builder(root);
  for (const auto& path : paths) {
    if (stop.stop_requested()) throw Stopped();
    const bool is_config = path == config_path && fs::exists(root / path);
    fs::is_symlink(root / path) && !is_config ? builder.add_link(path) : builder.add_file(path);
  }
  return builder.finish();
}

LocalSnapshot take_snapshot(const Project& project, const std::vector<fs::path>& excluded,
                            const std::stop_token& stop) {
  std::vector<ListedFile> files = list_files(project.root);
  std::erase_if(files, [&](const ListedFile& file) {
    return std::ranges::any_of(excluded, [&](const fs::path& folder) {
      return !is_within(project.root, folder) && is_within(project.root / file.path, folder);
    });
  });
  const Variables credentials = find_credentials(project.root, files, stop);
  Strings paths{project.config_path()};
  Strings withheld;
  for (ListedFile& file : files) {
    if (const auto found = credentials.find(file.path); found != credentials.end()) {
      withheld.push_back(fmt::format("{} ({})", file.path, found->second));
      if (is_indispensable(project, file.path)) {
        throw InputError(
            fmt::format("the run needs {}, which looks like credentials and is untracked; take the secret out, "
                        "or 'git add' the file to send it",
                        withheld.back()));
      }
    } else {
      paths.push_back(std::move(file.path));
    }
  }
  LocalSnapshot snapshot = snapshot_files(project.root, paths, project.config_path(), stop);
  if (!withheld.empty()) {
    snapshot.warnings.push_back(
        fmt::format("untracked files that look like credentials are left out: {}; 'git add' "
                    "includes one, and .gitignore ends this warning",
                    join(withheld)));
  }
  return snapshot;
}

std::string upload(ApiClient& api, const LocalSnapshot& snapshot) {
  Json offer = api.post("/snapshots", snapshot.manifest);
  const auto missing = offer.at("missing").get<std::set<std::string>>();
  if (missing.empty()) return offer.at("id");

  std::vector<SnapshotFile> files = snapshot.manifest.files;
  std::erase_if(files, [&](const SnapshotFile& file) { return !missing.contains(file.digest); });
  for (const auto& group : group_for_transfer(files)) {
    std::string pack;
    for (const SnapshotFile& file : group) {
      const std::string content = read_source(snapshot.sources.at(file.digest), file.path);
      if (sha256(content) != file.digest)
        throw std::runtime_error("'" + file.path + "' changed while it was being sent; try again");
      append_to_pack(pack, content);
    }
    api.exchange("POST", "/blobs", pack, kPackType);
  }
  return api.post("/snapshots", snapshot.manifest).at("id");
}

}  // namespace fleet
