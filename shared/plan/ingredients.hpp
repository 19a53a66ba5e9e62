#pragma once

#include "shared/plan/source_tree.hpp"
#include "shared/spec/environment_spec.hpp"

namespace fleet {

/// Packaging names such files, and wants them to be there, but no dependency comes of what they say.
bool is_prose(const fs::path& file);

/// The files that decide what comes of an environment: those that it lists, its lock files, and what those name in
/// turn. `directory` is the config's.
Manifest find_ingredients(const EnvironmentSpec& spec, const Manifest& snapshot, const fs::path& directory,
                          const ContentReader& read);

}  // namespace fleet
