#include "cli/commands/preflight.hpp"

#include "cli/report/terminal.hpp"

namespace fleet {
namespace {

/// Our own output would make every snapshot a new one.
std::vector<fs::path> own_output(const Options& options) {
  std::vector<fs::path> paths;
  if (get_env("FLEET_HOME") || get_env("HOME")) paths.push_back(fleet_home());
  if (!options.junit.empty()) paths.push_back(fs::weakly_canonical(fs::absolute(options.junit)));
  return paths;
}

}  // namespace

Preflight::Preflight(const Options& options)
    : project(load_project(options.directory, options.overrides)),
      snapshot(take_snapshot(project, own_output(options), options.stop)) {
  for (const auto& warning : snapshot.warnings) warn(warning);
}

Plan Preflight::plan(const Selection& selection, std::vector<Device> devices) const {
  const fs::path folder = fs::path(project.config_path()).parent_path();
  const auto has_file = [&](const std::string& path) { return snapshot.manifest.resolve(folder / path) != nullptr; };
  return make_plan(project.config, selection, {std::move(devices), has_file});
}

}  // namespace fleet
