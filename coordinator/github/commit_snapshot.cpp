#include "coordinator/github/commit_snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/github/lfs.hpp"
#include "coordinator/store/snapshots.hpp"
#include "shared/base/digest.hpp"

namespace fleet::github {
namespace {

constexpr std::int64_t kBatchBytes = std::int64_t{32} << 20U;
constexpr std::size_t kBatchFiles = 500;
constexpr int kDeepestSubmodule = 8;

class CommitReader {
 public:
  CommitReader(const Context& context, Remotes& remotes)
      : database_(context.database), stop_(context.stop), remotes_(remotes) {}

  /// Takes what lies under `folder` of the commit, and puts it under `place` of the snapshot.
  void add_commit(const Mirror& mirror, const std::string& commit, const std::string& folder, const std::string& place,
                  int depth) {
    if (depth > kDeepestSubmodule)
      throw InputError(fmt::format("submodules are nested more than {} deep", kDeepestSubmodule));
    std::vector<TreeEntry> blobs;
    for (TreeEntry& entry : mirror.list(commit)) {
      if (!entry.path.starts_with(folder) || ("/" + entry.path).find("/__pycache__/") != std::string::npos) continue;
      const std::string path = std::exchange(entry.path, place + entry.path.substr(folder.size()));
      ++files_;
      count(entry.path, entry.size);
      entry.kind == TreeEntry::Kind::submodule ? add_submodule(mirror, commit, path, entry, depth)
                                               : blobs.push_back(std::move(entry));
    }
    add_blobs(mirror, blobs);
    fetch_large_files(mirror);
  }

  CommitSnapshot finish() {
    std::ranges::copy(snapshot_.manifest.files, std::back_inserter(snapshot_.whole.files));
    for (Manifest* manifest : {&snapshot_.manifest, &snapshot_.whole})
      std::ranges::sort(manifest->files, {}, &SnapshotFile::path);
    if (!outside_.empty())
      snapshot_.notices.push_back("links that lead outside the project are left out: " + some_of(outside_));
    snapshot_.id = database_.transact(
        [&](Transaction& transaction) { return offer_snapshot(transaction, snapshot_.manifest).id; });
    return std::move(snapshot_);
  }

 private:
  /// Before anything is read, since a small repository can describe a vast tree.
  void count(const std::string& path, std::int64_t size) {
    if (size > kMaxFileBytes)
      throw InputError(fmt::format("'{}' is larger than {} MiB", abridged(path, 300), kMaxFileBytes >> 20U));
    bytes_ += size;
    if (files_ > kMaxSnapshotFiles || bytes_ > kMaxSnapshotBytes)
      throw InputError(
          fmt::format("the project has more than {} files or {} GiB", kMaxSnapshotFiles, kMaxSnapshotBytes >> 30U));
  }

  void add_submodule(const Mirror& parent, const std::string& commit, const std::string& path, const TreeEntry& entry,
                     int depth) {
    const Variables urls = parent.submodule_urls(commit);
    if (!urls.contains(path)) {
      leave_out(entry);
      snapshot_.notices.push_back(
          fmt::format("the submodule '{}' has no URL in .gitmodules, and is left out", abridged(path, 300)));
      return;
    }
    Mirror mirror = remotes_.open_submodule(urls.at(path), parent);
    mirror.fetch_commit(entry.object, "");
    add_commit(mirror, entry.object, "", entry.path + "/", depth + 1);
  }

  void add_blobs(const Mirror& mirror, const std::vector<TreeEntry>& entries) {
    Strings objects;
    for (const TreeEntry& entry : entries) objects.push_back(entry.object);
    Variables digests;
    for (const Row& row : database_.run("github.known_blobs", {json_param(objects)}))
      digests[row.text("object")] = row.text("digest");

    std::vector<TreeEntry> batch;
    std::int64_t bytes = 0;
    for (const TreeEntry& entry : entries) {
      if (entry.kind != TreeEntry::Kind::link && digests.contains(entry.object)) {
        add_file(entry, digests.at(entry.object));
        continue;
      }
      batch.push_back(entry);
      bytes += entry.size;
      if (bytes < kBatchBytes && batch.size() < kBatchFiles) continue;
      read_batch(mirror, std::exchange(batch, {}));
      bytes = 0;
    }
    read_batch(mirror, batch);
  }

  void read_batch(const Mirror& mirror, const std::vector<TreeEntry>& entries) {
    Strings objects;
    for (const TreeEntry& entry : entries) objects.push_back(entry.object);
    const Strings contents = mirror.read_blobs(objects);
    // In the order of their digests, so that two jobs that store the same files cannot deadlock.
    std::map<std::string, std::size_t> to_store;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].kind == TreeEntry::Kind::link) {
        add_link(entries[i], contents[i]);
      } else if (const auto object = read_lfs_pointer(entries[i].path, contents[i])) {
        add_large_file(entries[i], *object);
      } else {
        add_file(entries[i], to_store.emplace(sha256(contents[i]), i).first->first);
      }
    }
    database_.transact([&](Transaction& transaction) {
      for (const auto& [digest, i] : to_store) {
        store_blob(transaction, contents[i]);
        transaction.run("github.add_blob", {objects[i], digest});
      }
    });
  }

  void add_large_file(TreeEntry entry, const LfsObject& object) {
    bytes_ -= std::exchange(entry.size, object.size);
    count(entry.path, entry.size);
    add_file(entry, object.digest);
    large_files_.emplace(object.digest, object);
  }

  /// The server is asked even for what we hold, or a pointer could name a file of any other repository.
  void fetch_large_files(const Mirror& mirror) {
    while (!large_files_.empty()) {
      std::vector<LfsObject> batch;
      Strings digests;
      while (!large_files_.empty() && batch.size() < LfsServer::kBatchObjects) {
        batch.push_back(std::move(large_files_.extract(large_files_.begin()).mapped()));
        digests.push_back(batch.back().digest);
      }
      Strings held;
      for (const Row& row : database_.run("snapshots.blob_sizes", {json_param(digests), ""}))
        held.push_back(row.text("digest"));
      LfsServer server(mirror, stop_);
      for (const LfsServer::Download& download : server.locate(batch)) {
        if (contains(held, download.object.digest)) continue;
        const std::string content = server.fetch(download);
        database_.transact([&](Transaction& transaction) { store_blob(transaction, content); });
      }
    }
  }

  void add_file(const TreeEntry& entry, const std::string& digest) {
    snapshot_.manifest.files.push_back({entry.path, digest, entry.size, entry.kind == TreeEntry::Kind::executable});
  }

  void leave_out(const TreeEntry& entry) { snapshot_.whole.files.push_back({entry.path, entry.object}); }

  void add_link(const TreeEntry& entry, const std::string& target) {
    const std::string& path = entry.path;
    std::string normal = fs::path(target).lexically_normal();
    if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
    if (normal.empty() || !is_contained_link(path, normal)) {
      leave_out(entry);
      outside_.push_back(storable(path));
    } else {
      snapshot_.manifest.files.push_back({.path = path, .link = normal});
    }
  }

  Database& database_;
  std::stop_token stop_;
  Remotes& remotes_;
  CommitSnapshot snapshot_;
  /// By digest, those of the repository that is being read.
  std::map<std::string, LfsObject> large_files_;
  Strings outside_;
  std::size_t files_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace

CommitSnapshot store_commit(const Context& context, Remotes& remotes, const Mirror& mirror, const std::string& commit,
                            const std::string& folder) {
  CommitReader reader(context, remotes);
  reader.add_commit(mirror, commit, folder, "", 0);
  return reader.finish();
}

}  // namespace fleet::github
