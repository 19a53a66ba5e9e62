#pragma once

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

SnapshotOffer offer_snapshot(Transaction& transaction, const Manifest& manifest);
Manifest load_manifest(Transaction& transaction, const std::string& snapshot);
/// Whether an agent that enrolled with this credential holds a shard of the snapshot.
bool is_leased_to(Transaction& transaction, const std::string& snapshot, const std::string& credential);

void store_blob(Transaction& transaction, std::string_view content);
std::string load_blob(Transaction& transaction, const SnapshotFile& file);

}  // namespace fleet
