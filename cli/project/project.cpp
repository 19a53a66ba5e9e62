#include "cli/project/project.hpp"

#include <fmt/core.h>

#include "cli/project/archive.hpp"
#include "shared/config/limits.hpp"
#include "shared/config/task.hpp"

namespace fleet {
namespace {

/// Its folder is resolved, but not its name: paths in a linked config are relative to the link.
fs::path locate(const fs::path& file) {
  return fs::canonical(fs::absolute(file).parent_path()) / file.filename();
}

std::optional<ConfigFile> config_from(const char* variable, bool is_gpuemu) {
  const auto path = get_env(variable);
  if (!path) return std::nullopt;
  if (!fs::is_regular_file(*path)) throw InputError(fmt::format("{} names '{}', which is not a file", variable, *path));
  return ConfigFile{locate(*path), is_gpuemu && fs::path(*path).filename() != "fleet.toml"};
}

/// An archive is made of a task's files as often as of its folder.
ConfigFile unpack_task(const fs::path& archive) {
  auto unpacked = std::make_shared<const TempDir>();
  unpack_archive(archive, unpacked->path());
  std::vector<fs::path> tasks;
  if (is_task(unpacked->path())) return {fs::canonical(unpacked->path()) / kTaskConfig, false, unpacked};
  for (const auto& entry : fs::recursive_directory_iterator(unpacked->path())) {
    if (!entry.is_symlink() && is_task(entry.path())) tasks.push_back(fs::canonical(entry.path()));
  }
  if (tasks.size() != 1)
    throw InputError(fmt::format("'{}' must hold one task, a folder with {} and {}, but has {}", archive.string(),
                                 kTaskConfig, kTaskTests, tasks.size()));
  return {tasks.front() / kTaskConfig, false, unpacked};
}

}  // namespace

bool is_task(const fs::path& folder) {
  return fs::is_regular_file(folder / kTaskConfig) && fs::is_regular_file(folder / kTaskTests);
}

std::optional<ConfigFile> find_config(const fs::path& directory) {
  if (!fs::exists(directory)) throw InputError(fmt::format("'{}' does not exist", directory.string()));
  if (!fs::is_directory(directory)) {
    if (directory.extension() == ".py")
      throw InputError(
          fmt::format("'{}' is no config; if it is a KernelBench task, add --solution FILE", directory.string()));
    const bool is_config = directory.extension() == ".toml" || directory.extension() == ".yaml";
    return is_config ? ConfigFile{locate(directory)} : unpack_task(directory);
  }
  if (auto named = config_from("FLEET_CONFIG", false)) return named;
  if (auto named = config_from("GPUEMU_CONFIG", true)) return named;
  for (fs::path folder = fs::canonical(directory);; folder = folder.parent_path()) {
    for (const char* name : {"fleet.toml", "gpuemu.toml"}) {
      // A broken link counts, so that it is reported and no config further up is used in its place.
      if (fs::exists(fs::symlink_status(folder / name))) return ConfigFile{folder / name};
    }
    if (is_task(folder)) return ConfigFile{folder / kTaskConfig};
    if (folder == folder.root_path()) return std::nullopt;
  }
}

void refuse_borrowed_task(const BorrowedTask& task) {
  throw ConfigError(task.where, fmt::format("the task '{}' comes from {}, so give --checkout with a clone of that, and "
                                            "--solution with your kernel",
                                            task.name, task.origin));
}

Project load_project(const fs::path& directory, const Strings& overrides) {
  const auto file = find_config(directory);
  if (!file) {
    throw InputError(fmt::format("there is no fleet.toml or gpuemu.toml in {} or above it; 'fleetctl init' writes one",
                                 fs::canonical(directory).string()));
  }
  const fs::path relative = file->path.lexically_relative(fs::current_path());
  std::string shown = relative.native().size() < file->path.native().size() ? relative : file->path;
  if (file->unpacked) shown = directory / kTaskConfig;
  Project project{*file, file->path.parent_path()};
  try {
    project.config = parse_config(read_config_file(file->path), shown, overrides, file->is_gpuemu);
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
  if (project.config.borrowed_task) refuse_borrowed_task(*project.config.borrowed_task);
  project.overrides = overrides;
  for (int level = 0; level < project.config.levels_below_root; ++level) project.root = project.root.parent_path();
  if (project.config.levels_below_root > 0 && project.root == project.root.root_path()) {
    throw InputError(shown + ": its paths climb to the root of the file system");
  }
  return project;
}

}  // namespace fleet
