#pragma once

#include <string>
#include <string_view>

#include "agent/system/sandbox.hpp"

namespace fleet {

/// The best sandbox that this host allows.
struct SandboxSupport {
  SandboxKind kind = SandboxKind::usual;
  /// Why there is none, and what would mend that. Empty if there is one.
  std::string absence;
  /// The same for one that is unfit for untrusted work.
  std::string weakness;
};

SandboxSupport probe_sandbox();
/// It takes bubblewrap 0.8, and a host that lets it make a user namespace.
bool can_forbid_namespaces(SandboxKind kind);
/// Throws if a job could read `token` from a command line, which /proc shows to all who see the process.
void require_unseen(std::string_view token, SandboxKind kind);
/// Throws if one of these token files lies in a folder that jobs can read. A mask on a file is lost when another is
/// renamed to it, and would not cover a backup beside it.
void require_out_of_sight(std::vector<fs::path> files, const Strings& readable, const std::vector<fs::path>& hidden);

/// Adds the paths under which other mounts of their file systems show the same files.
void add_aliases(std::vector<fs::path>& paths);

}  // namespace fleet
