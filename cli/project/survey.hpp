#pragma once

#include <optional>

#include "shared/base/files.hpp"

namespace fleet {

struct Proposal {
  std::string config;
  /// The command that tries it.
  std::string command = "run";
};

/// A config for the tests and kernels that a folder has; nothing if it has none.
std::optional<Proposal> survey_project(const fs::path& folder);

}  // namespace fleet
