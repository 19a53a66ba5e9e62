#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "coordinator/db/database.hpp"
#include "shared/base/text.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

struct SnapshotOffer {
  std::string id;
  /// Digests whose content must be uploaded. The snapshot exists once there are none.
  Strings missing;
};

// Knowing an id or a digest is not having the files. So for a token that is confined to a `project`, only what that
// project has sent counts as there.

SnapshotOffer offer_snapshot(Transaction& transaction, const Manifest& manifest, const std::string& project = "");
/// Throws a 404, as for one that does not exist.
void require_own_snapshot(Transaction& transaction, const std::string& snapshot, const std::string& project);
/// Throws a 404 unless it has been offered so lately that another offer would change nothing.
void require_fresh_snapshot(Transaction& transaction, const std::string& snapshot, const std::string& project);
std::shared_ptr<const Manifest> load_manifest(Transaction& transaction, const std::string& snapshot);
/// Whether an agent that enrolled with this credential holds a shard of the snapshot.
bool is_leased_to(Transaction& transaction, const std::string& snapshot, const std::string& credential);

void store_blob(Transaction& transaction, std::string_view content, const std::string& project = "");
std::string load_blob(Transaction& transaction, const SnapshotFile& file);

}  // namespace fleet
