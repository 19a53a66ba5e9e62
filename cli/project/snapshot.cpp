#include "cli/project/snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/project/credentials.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/environment.hpp"
#include "shared/base/glob.hpp"
#include "shared/base/json.hpp"
#include "shared/snapshot/pack.hpp"

namespace fleet {
namespace {

void require_file_size(const std::string& path, std::int64_t bytes) {
  if (bytes > kMaxFileBytes)
    throw InputError(fmt::format("'{}' is larger than {} MiB; add it to .gitignore", path, kMaxFileBytes >> 20U));
}

std::string read_source(const fs::path& source, const std::string& path) {
  try {
    require_file_size(path, static_cast<std::int64_t>(fs::file_size(source)));
    return read_file(source);
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

class SnapshotBuilder {
 public:
  SnapshotBuilder(const fs::path& root, KnownFiles& known) : root_(root), known_(known), snapshot_{.root = root} {}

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

  void add_file(const ListedFile& file) {
    const std::string_view digest = known_.digest_of(file);
    if (digest.empty()) return read_in(file);
    known_.add(file, digest);
    snapshot_.manifest.files.push_back({file.path, std::string(digest), file.stamp.size, file.stamp.is_executable()});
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
  void read_in(const ListedFile& file) {
    const fs::path source = root_ / file.path;
    std::string content = read_source(source, file.path);
    const auto pointed_to = parse_lfs_pointer(content);
    if (const auto object = pointed_to ? find_lfs_object(source, *pointed_to) : std::nullopt) {
      snapshot_.lfs_objects[file.path] = *object;
      content = read_source(*object, file.path);
    }
    const std::string digest = sha256(content);
    if (pointed_to && digest != *pointed_to) pointers_.push_back(file.path);
    // The stamps of the others are not of what was read.
    if (!pointed_to && file.stamp.is_file()) known_.add(file, digest);
    snapshot_.manifest.files.push_back(
        {file.path, digest, std::ssize(content), file.stamp.is_file() && file.stamp.is_executable()});
  }

  fs::path root_;
  KnownFiles& known_;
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

/// Sorted, and each once: git lists a file for each side of a conflict.
void tidy_listing(std::vector<ListedFile>& files, const fs::path& root) {
  std::erase_if(files, [](const ListedFile& file) {
    return file.path.starts_with("__pycache__/") || file.path.find("/__pycache__/") != std::string::npos;
  });
  if (!std::ranges::is_sorted(files, {}, &ListedFile::path)) std::ranges::stable_sort(files, {}, &ListedFile::path);
  files.erase(std::ranges::unique(files, {}, &ListedFile::path).begin(), files.end());
  if (files.size() > kMaxSnapshotFiles) {
    throw InputError(
        fmt::format("{} holds more than {} files; add some to .gitignore", root.string(), kMaxSnapshotFiles));
  }
  std::int64_t bytes = 0;
  for (const ListedFile& file : files) {
    require_file_size(file.path, file.stamp.size);
    bytes += file.stamp.size;
  }
  if (bytes > kMaxSnapshotBytes) {
    throw InputError(fmt::format("{} holds more than {} GiB; add some files to .gitignore", root.string(),
                                 kMaxSnapshotBytes >> 30U));
  }
}

LocalSnapshot build_snapshot(const fs::path& root, const std::vector<ListedFile>& files, const std::string& config_path,
                             KnownFiles& known, const std::stop_token& stop) {
  SnapshotBuilder builder(root, known);
  for (const ListedFile& file : files) {
    if (stop.stop_requested()) throw Stopped();
    const bool is_config = file.path == config_path && fs::exists(root / file.path);
    file.stamp.is_link() && !is_config ? builder.add_link(file.path) : builder.add_file(file);
  }
  return builder.finish();
}

void leave_out(std::vector<ListedFile>& files, const fs::path& root, const fs::path& folder) {
  if (is_within(root, folder) || !is_within(folder, root)) return;
  const std::string name = folder.lexically_relative(root);
  const std::string start = (fs::path(name) / "").string();
  std::erase_if(files, [&](const ListedFile& file) { return file.path == name || file.path.starts_with(start); });
}

bool is_received(ApiClient& api, const std::string& snapshot) {
  try {
    api.get("/snapshots/" + snapshot + "/receipt");
    return true;
  } catch (const ApiError& error) {
    if (error.status() != 404) throw;
    return false;
  }
}

}  // namespace

fs::path LocalSnapshot::source_of(const SnapshotFile& file) const {
  return lfs_objects.contains(file.path) ? lfs_objects.at(file.path) : root / file.path;
}

LocalSnapshot snapshot_files(const fs::path& root, const Strings& files, const std::string& config_path) {
  std::vector<ListedFile> listed;
  for (const auto& path : files) listed.push_back({path, true, stamp_file(root / path)});
  tidy_listing(listed, root);
  KnownFiles none;
  return build_snapshot(root, listed, config_path, none, {});
}

LocalSnapshot take_snapshot(const Project& project, const std::vector<fs::path>& excluded,
                            const std::stop_token& stop) {
  const bool has_home = get_env("FLEET_HOME") || get_env("HOME");
  KnownFiles known = has_home ? KnownFiles(fleet_home() / "digests" / sha256(project.root.native())) : KnownFiles();
  std::vector<ListedFile> files = list_files(project.root);
  for (const fs::path& folder : excluded) leave_out(files, project.root, folder);
  const std::string config_path = project.config_path();
  if (std::ranges::find(files, config_path, &ListedFile::path) == files.end())
    files.push_back({config_path, true, stamp_file(project.root / config_path)});
  tidy_listing(files, project.root);
  const Variables credentials = find_credentials(project.root, files, known, stop);
  Strings withheld;
  for (const auto& [path, reason] : credentials) {
    withheld.push_back(fmt::format("{} ({})", path, reason));
    if (is_indispensable(project, path)) {
      throw InputError(
          fmt::format("the run needs {}, which looks like credentials and is untracked; take the secret out, "
                      "or 'git add' the file to send it",
                      withheld.back()));
    }
  }
  std::erase_if(files, [&](const ListedFile& file) { return credentials.contains(file.path); });
  LocalSnapshot snapshot = build_snapshot(project.root, files, config_path, known, stop);
  known.save();
  if (!withheld.empty()) {
    snapshot.warnings.push_back(
        fmt::format("untracked files that look like credentials are left out: {}; 'git add' "
                    "includes one, and .gitignore ends this warning",
                    join(withheld)));
  }
  return snapshot;
}

std::string upload(ApiClient& api, const LocalSnapshot& snapshot) {
  const std::string text = text_of(snapshot.manifest);
  if (std::string id = sha256(text); is_received(api, id)) return id;
  const Json offer = parse_json(api.exchange("POST", "/snapshots", text));
  const auto missing = offer.at("missing").get<std::set<std::string>>();
  if (missing.empty()) return offer.at("id");

  std::vector<SnapshotFile> files = snapshot.manifest.files;
  std::erase_if(files, [&](const SnapshotFile& file) { return !missing.contains(file.digest); });
  for (const auto& group : group_for_transfer(files)) {
    std::string pack;
    for (const SnapshotFile& file : group) {
      const std::string content = read_source(snapshot.source_of(file), file.path);
      if (sha256(content) != file.digest)
        throw std::runtime_error("'" + file.path + "' changed while it was being sent; try again");
      append_to_pack(pack, content);
    }
    api.exchange("POST", "/blobs", pack, kPackType);
  }
  return parse_json(api.exchange("POST", "/snapshots", text)).at("id");
}

}  // namespace fleet
