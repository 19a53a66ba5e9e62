#pragma once

#include "shared/plan/source_tree.hpp"
#include "shared/spec/environment_spec.hpp"

namespace fleet {

/// The files that decide what comes of an environment: those that it lists, its lock files, and what those name in
/// turn. `directory` is the config's.
Manifest find_ingredients(const EnvironmentSpec& spec, const Manifest& snapshot, const fs::path& directory,
                          const ContentReader& read);

}  // namespace fleet
