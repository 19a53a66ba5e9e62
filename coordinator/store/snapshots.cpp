#include "coordinator/store/snapshots.hpp"

#include <fmt/core.h>

#include <list>
#include <mutex>
#include <set>

#include "coordinator/db/json_columns.hpp"
#include "shared/base/digest.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

constexpr std::size_t kPartBytes = std::size_t{4} << 20U;

[[noreturn]] void throw_no_such_snapshot(const std::string& snapshot) {
  throw HttpError(404, fmt::format("there is no snapshot '{}'", abridged(snapshot, 80)));
}

/// A large one takes long to parse, and an id stands for the same one in any database.
class RecentManifests {
 public:
  std::shared_ptr<const Manifest> find(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, id, &Entry::first);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  std::shared_ptr<const Manifest> add(const std::string& id, Manifest manifest) {
    auto kept = std::make_shared<const Manifest>(std::move(manifest));
    const std::scoped_lock lock(mutex_);
    entries_.emplace_front(id, kept);
    std::size_t files = 0;
    entries_.remove_if([&](const Entry& entry) {
      files += std::max(entry.second->files.size(), kMaxSnapshotFiles / kMostEntries);
      return files > kMaxSnapshotFiles;
    });
    return kept;
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<const Manifest>>;
  static constexpr std::size_t kMostEntries = 32;

  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace

SnapshotOffer offer_snapshot(Transaction& transaction, const Manifest& manifest, const std::string& project) {
  validate(manifest);
  std::set<std::string> digests;
  for (const SnapshotFile& file : manifest.files) {
    if (file.link.empty()) digests.insert(file.digest);
  }
  transaction.run("snapshots.keep_all");
  transaction.run("snapshots.touch_blobs", {json_param(digests)});
  std::map<std::string, std::int64_t> sizes;
  for (const Row& row : transaction.run("snapshots.blob_sizes", {json_param(digests), project})) {
    sizes[row.text("digest")] = row.integer("size");
    digests.erase(row.text("digest"));
  }
  for (const SnapshotFile& file : manifest.files) {
    if (const auto size = sizes.find(file.digest); size != sizes.end() && size->second != file.size) {
      throw InputError(fmt::format("snapshot file '{}' has {} bytes, not {}", file.path, size->second, file.size));
    }
  }
  const std::string text = text_of(manifest);
  SnapshotOffer offer{sha256(text), {digests.begin(), digests.end()}};
  if (offer.missing.empty()) transaction.run("snapshots.add", {offer.id, text});
  if (offer.missing.empty() && !project.empty()) transaction.run("snapshots.hold", {offer.id, project});
  return offer;
}

void require_own_snapshot(Transaction& transaction, const std::string& snapshot, const std::string& project) {
  if (!project.empty() && transaction.run("snapshots.is_held", {snapshot, project}).empty())
    throw_no_such_snapshot(snapshot);
}

void require_fresh_snapshot(Transaction& transaction, const std::string& snapshot, const std::string& project) {
  require_own_snapshot(transaction, snapshot, project);
  if (transaction.run("snapshots.is_fresh", {snapshot}).empty()) throw_no_such_snapshot(snapshot);
}

std::shared_ptr<const Manifest> load_manifest(Transaction& transaction, const std::string& snapshot) {
  static RecentManifests recent;
  const auto known = recent.find(snapshot);
  const Rows rows = transaction.run("snapshots.manifest", {snapshot, known == nullptr});
  if (rows.empty()) throw_no_such_snapshot(snapshot);
  if (rows.front().boolean("is_gone"))
    throw HttpError(410, fmt::format("snapshot '{}' is older than --keep-files-days, so its files are gone", snapshot));
  return known ? known : recent.add(snapshot, json_column<Manifest>(rows.front(), "manifest"));
}

bool is_leased_to(Transaction& transaction, const std::string& snapshot, const std::string& credential) {
  return !transaction.run("snapshots.leased_to", {snapshot, credential}).empty();
}

void store_blob(Transaction& transaction, std::string_view content, const std::string& project) {
  if (std::ssize(content) > kMaxFileBytes)
    throw InputError(fmt::format("a file may be {} MiB at most", kMaxFileBytes >> 20U));
  const std::string digest = sha256(content);
  const bool is_known = transaction.run("snapshots.add_blob", {digest, content.size()}).empty();
  if (!project.empty()) transaction.run("snapshots.hold_blob", {digest, project});
  if (is_known) {
    transaction.run("snapshots.touch_blobs", {json_param(Strings{digest})});
    return;
  }
  for (std::size_t part = 0; part * kPartBytes < content.size(); ++part) {
    transaction.run("snapshots.add_blob_part", {digest, part, to_hex(content.substr(part * kPartBytes, kPartBytes))});
  }
}

std::string load_blob(Transaction& transaction, const SnapshotFile& file) {
  std::string content;
  for (int part = 0; std::ssize(content) < file.size; ++part) {
    content += from_hex(transaction.run("snapshots.blob_part", {file.digest, part}).at(0).text("content"));
  }
  return content;
}

}  // namespace fleet
