#include "coordinator/store/stored_config.hpp"

#include <fmt/core.h>

#include "coordinator/store/snapshots.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kMaxConfigBytes = std::int64_t{4} << 20U;

}  // namespace

Config read_stored_config(Transaction& transaction, const Manifest& manifest, const std::string& path,
                          const Strings& overrides, bool gpuemu_defaults) {
  const SnapshotFile* file = manifest.resolve(path);
  if (file == nullptr) throw InputError(fmt::format("the snapshot has no file '{}'", abridged(path, 300)));
  if (file->size > kMaxConfigBytes)
    throw InputError(fmt::format("a config may be {} MiB at most", kMaxConfigBytes >> 20U));
  const fs::path normal = fs::path(path).lexically_normal();
  Config config = parse_config(load_blob(transaction, *file), normal.filename(), overrides, gpuemu_defaults);
  config.settings.directory = normal.has_parent_path() ? normal.parent_path() : ".";
  if (config.levels_below_root >= std::distance(normal.begin(), normal.end())) {
    throw InputError("the config refers to folders above the snapshot's root");
  }
  return config;
}

}  // namespace fleet
