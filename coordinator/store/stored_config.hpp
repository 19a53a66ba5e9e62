#pragma once

#include "coordinator/db/database.hpp"
#include "shared/config/config.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// Reads the config at `path` in a snapshot. Throws InputError as parse_config() does.
Config read_stored_config(Transaction& transaction, const Manifest& manifest, const std::string& path,
                          const Strings& overrides, bool gpuemu_defaults);

}  // namespace fleet
