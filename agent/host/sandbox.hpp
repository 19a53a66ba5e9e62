#pragma once

#include <string>
#include <vector>

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// What a sandboxed program can reach besides the system's own folders.
struct SandboxView {
  Strings readable;
  /// Masked even where a readable folder holds them.
  std::vector<fs::path> hidden;
  /// These two show through what is hidden.
  fs::path runner;
  fs::path writable;
  bool network = false;
  bool gpus = false;
};

/// The bubblewrap command line, up to the program.
Strings sandbox_prefix(const SandboxView& view, const fs::path& directory);
/// Why this host cannot sandbox; empty if it can.
std::string probe_sandbox();

}  // namespace fleet
