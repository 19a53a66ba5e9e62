#pragma once

#include <functional>

#include "shared/base/files.hpp"
#include "shared/spec/environment_spec.hpp"

// How a declared environment is made, as values.

namespace fleet {

struct Kitchen {
  /// $FLEET_ENV.
  fs::path folder;
  /// Holds the fleet_runner package.
  fs::path runner;
  /// That of the image or the agent; empty if there is none.
  std::string python;
  /// Whether there is a file at a path from the config's folder.
  std::function<bool(const fs::path&)> has_file;
};

/// The commands that make it, from the config's folder.
std::vector<Strings> list_steps(const EnvironmentSpec& spec, const Kitchen& kitchen);

/// Whether a tool's line says that a registry could not be reached, which is no fault of the repository.
bool tells_of_outage(std::string_view line);

}  // namespace fleet
