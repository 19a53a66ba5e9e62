#pragma once

#include "shared/base/files.hpp"
#include "shared/http/client.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// Writes a snapshot's files under `tree`. Only those that the `cache` folder lacks are fetched, and all are checked
/// against their digests.
void check_out(ApiClient& api, const std::string& snapshot, const Manifest& manifest, const fs::path& cache,
               const fs::path& tree);
/// One file's content, likewise.
std::string fetch_file(ApiClient& api, const std::string& snapshot, const SnapshotFile& file, const fs::path& cache);

}  // namespace fleet
