#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {

enum class SandboxKind : std::uint8_t {
  usual,
  /// For a root that may not mount, as a container's. Any other account gets a user namespace without asking.
  own_user,
  /// Where a mount covers part of /proc, the kernel gives no new one, and a PID namespace would not match the old.
  /// The user namespace alone then keeps a job from other processes' files, variables and memory.
  shared_processes,
};

/// What a sandboxed program can reach besides the system's own folders.
struct SandboxView {
  SandboxKind kind = SandboxKind::usual;
  Strings readable;
  /// Masked even where a readable folder holds them.
  std::vector<fs::path> hidden;
  /// These two show through what is hidden. The first are only to be read.
  std::vector<fs::path> sealed;
  std::vector<fs::path> writable;
  /// Takes the place of the system's folders and of `readable`. Empty: none.
  fs::path image;
  /// By a path inside, what it shows of the host, to be read.
  std::map<fs::path, fs::path> grafts;
  /// Otherwise it has no network, and no file system in memory but /tmp and /dev/shm.
  bool is_trusted = false;
  /// In a user namespace of its own, a program could mount more of those.
  bool forbids_namespaces = false;
  bool gpus = false;
  /// NVIDIA's tools find their target by the abstract socket nv_target_process_PID. Sandboxes repeat each other's
  /// process ids, so on one network a tool would hang, or attach to another cell's process.
  bool runs_tool = false;
};

/// The bubblewrap command line, up to the program.
Strings sandbox_prefix(const SandboxView& view, const fs::path& directory);
/// The folders of the host that such a view shows, none within another.
std::vector<fs::path> outermost_folders(const Strings& readable);
/// The keys and passwords that machines usually keep among the system's folders.
std::vector<fs::path> host_secrets();

}  // namespace fleet
