#pragma once

#include <optional>

#include "shared/config/config.hpp"

namespace fleet {

struct ConfigFile {
  fs::path path;
  /// Named by GPUEMU_CONFIG, and so given gpuemu's defaults whatever it is called.
  bool is_gpuemu = false;
};

/// The one that FLEET_CONFIG or GPUEMU_CONFIG names, else the nearest fleet.toml or gpuemu.toml from `directory` up.
std::optional<ConfigFile> find_config(const fs::path& directory);

struct Project {
  ConfigFile file;
  /// Where the snapshot starts.
  fs::path root;
  Config config;

  /// The config file's path in the snapshot.
  std::string config_path() const { return file.path.lexically_relative(root); }
};

/// Throws InputError if there is no config, or a faulty one.
Project load_project(const fs::path& directory, const Strings& overrides);

}  // namespace fleet
