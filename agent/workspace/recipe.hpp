#pragma once

#include <functional>

#include "shared/base/files.hpp"
#include "shared/spec/environment_spec.hpp"

// How a declared environment is made, as values.

namespace fleet {

/// In $FLEET_ENV: a step lists the variables there, without and with what pixi's activation sets.
constexpr const char* kBeforeActivation = ".inactive";
constexpr const char* kAfterActivation = ".active";

struct Kitchen {
  /// $FLEET_ENV.
  fs::path folder;
  /// Holds the fleet_runner package.
  fs::path runner;
  /// That of the image or the agent; empty if there is none.
  std::string python;
  /// Whether there is a file at a path from the config's folder.
  std::function<bool(const fs::path&)> has_file;
  /// The name of the repository's own package; empty if it is not known.
  std::string project;
};

/// The commands that make it, from the config's folder.
std::vector<Strings> list_steps(const EnvironmentSpec& spec, const Kitchen& kitchen);

/// From those two lists, what activation sets. Of PATH, it is only the folders that are added.
Variables find_activation(const std::string& before, const std::string& after);

/// Whether a tool's line says that a registry could not be reached, which is no fault of the repository.
bool tells_of_outage(std::string_view line);

}  // namespace fleet
