#include "coordinator/store/snapshots.hpp"

#include <fmt/core.h>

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
  const std::string text = json_param(manifest);
  SnapshotOffer offer{sha256(text), {digests.begin(), digests.end()}};
  if (offer.missing.empty()) transaction.run("snapshots.add", {offer.id, text});
  if (offer.missing.empty() && !project.empty()) transaction.run("snapshots.hold", {offer.id, project});
  return offer;
}

void require_own_snapshot(Transaction& transaction, const std::string& snapshot, const std::string& project) {
  if (!project.empty() && transaction.run("snapshots.is_held", {snapshot, project}).empty())
    throw_no_such_snapshot(snapshot);
}

Manifest load_manifest(Transaction& transaction, const std::string& snapshot) {
  const Rows rows = transaction.run("snapshots.manifest", {snapshot});
  if (rows.empty()) throw_no_such_snapshot(snapshot);
  if (!rows.front().field("manifest"))
    throw HttpError(410, fmt::format("snapshot '{}' is older than --keep-days, and its files are gone", snapshot));
  return json_column<Manifest>(rows.front(), "manifest");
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
