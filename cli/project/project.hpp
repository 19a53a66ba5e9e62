#pragma once

#include <memory>
#include <optional>

#include "shared/config/config.hpp"

namespace fleet {

struct ConfigFile {
  fs::path path;
  /// Named by GPUEMU_CONFIG, and so given gpuemu's defaults whatever it is called.
  bool is_gpuemu = false;
  /// Holds the files of a task that came as an archive, or without a config.
  std::shared_ptr<const TempDir> unpacked;
};

/// The one that FLEET_CONFIG or GPUEMU_CONFIG names, else the nearest fleet.toml or gpuemu.toml from `directory` up. A
/// KernelFoundry task's counts too, and `directory` may be a config or a task's archive.
std::optional<ConfigFile> find_config(const fs::path& directory);

/// Whether a folder is a KernelFoundry task.
bool is_task(const fs::path& folder);

struct Project {
  ConfigFile file;
  /// Where the snapshot starts.
  fs::path root;
  Config config;
  /// Those that its config is to be read with.
  Strings overrides;

  /// The config file's path in the snapshot.
  std::string config_path() const { return file.path.lexically_relative(root); }
};

/// Throws ConfigError, which says how to run it.
[[noreturn]] void refuse_borrowed_task(const BorrowedTask& task);

/// Throws InputError if there is no config, or a faulty one.
Project load_project(const fs::path& directory, const Strings& overrides);

}  // namespace fleet
