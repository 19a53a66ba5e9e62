#pragma once

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {

struct Proposal {
  std::string config;
  /// The command that tries it; empty if the folder has nothing to try.
  std::string command;
  /// What could not be found, or was left out.
  Strings notices;
};

/// The table that names the project in a folder: after its repository, or else the folder.
std::string propose_project_table(const fs::path& folder);
/// A config for the tests that a folder has, or without any, for its kernels.
Proposal survey_project(const fs::path& folder);
/// Only [[kernels]] entries.
Proposal propose_kernels(const fs::path& folder);

}  // namespace fleet
