#include "agent/workspace/checkout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/snapshot/pack.hpp"

namespace fleet {
namespace {

/// One long path makes a thousand folders, and no size counts them.
void require_few_folders(const Manifest& manifest) {
  std::size_t folders = 0;
  std::string_view previous;
  for (const SnapshotFile& file : manifest.files) {
    folders +=
        static_cast<std::size_t>(std::count(std::ranges::mismatch(file.path, previous).in1, file.path.end(), '/'));
    previous = file.path;
  }
  if (folders > kMaxSnapshotFiles)
    throw InputError(fmt::format("a snapshot may have {} folders at most", kMaxSnapshotFiles));
}

void write_out(const SnapshotFile& file, std::string_view content, const fs::path& tree) {
  // The limits were checked against the sizes that the manifest states.
  if (std::ssize(content) != file.size)
    throw InputError(fmt::format("snapshot file '{}' is not of the size that it states", abridged(file.path, 300)));
  write_file(tree / file.path, content);
  if (file.executable) fs::permissions(tree / file.path, fs::perms::owner_exec, fs::perm_options::add);
}

/// A janitor may remove a blob at any time.
std::optional<std::string> read_cached(const fs::path& cache, const std::string& digest) {
  std::error_code missing;
  fs::last_write_time(cache / digest, fs::file_time_type::clock::now(), missing);
  try {
    std::string content = missing ? "" : read_file(cache / digest);
    return sha256(content) == digest ? std::optional(std::move(content)) : std::nullopt;
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

std::string fetch_pack(ApiClient& api, const std::string& snapshot, const std::vector<SnapshotFile>& files) {
  Strings paths;
  for (const SnapshotFile& file : files) paths.push_back(file.path);
  return api.exchange("POST", "/snapshots/" + url_encode(snapshot) + "/files", dump_json({{"paths", paths}}));
}

}  // namespace

void check_out(ApiClient& api, const std::string& snapshot, const Manifest& manifest, const fs::path& cache,
               const fs::path& tree) {
  validate(manifest);
  require_few_folders(manifest);
  fs::create_directories(cache);
  fs::create_directories(tree);
  std::vector<SnapshotFile> missing;
  std::multimap<std::string, const SnapshotFile*> unwritten;
  for (const SnapshotFile& file : manifest.files) {
    fs::create_directories((tree / file.path).parent_path());
    if (!file.link.empty()) {
      fs::create_symlink(file.link, tree / file.path);
    } else if (const auto content = read_cached(cache, file.digest)) {
      write_out(file, *content, tree);
    } else {
      missing.push_back(file);
      unwritten.emplace(file.digest, &file);
    }
  }
  for (const auto& group : group_for_transfer(missing)) {
    const std::string pack = fetch_pack(api, snapshot, group);
    for (const std::string_view content : unpack(pack)) {
      const std::string digest = sha256(content);
      if (unwritten.contains(digest)) replace_file(cache / digest, content);
      while (const auto entry = unwritten.extract(digest)) write_out(*entry.mapped(), content, tree);
    }
  }
  if (!unwritten.empty()) throw std::runtime_error("'" + unwritten.begin()->second->path + "' arrived damaged");
}

std::string fetch_file(ApiClient& api, const std::string& snapshot, const SnapshotFile& file, const fs::path& cache) {
  if (!is_sha256(file.digest)) throw InputError("a snapshot's file has no digest");
  if (auto content = read_cached(cache, file.digest)) return std::move(*content);
  const std::string pack = fetch_pack(api, snapshot, {file});
  std::string content(unpack(pack).at(0));
  if (sha256(content) != file.digest) throw std::runtime_error("'" + file.path + "' arrived damaged");
  fs::create_directories(cache);
  replace_file(cache / file.digest, content);
  return content;
}

}  // namespace fleet
