#pragma once

#include "agent/system/interpreter.hpp"
#include "shared/base/files.hpp"

namespace fleet {

/// What users' code runs in: one of the agent's own, or one that a config declares. The latter is not removed while
/// this object lives.
struct Environment {
  /// Tells it from all others, also from one that was made before of the same content.
  std::string id;
  Interpreter python;
  /// $FLEET_ENV. Empty for one of the agent's.
  fs::path folder;
  /// The root of its image. Empty: it is on the host.
  fs::path image;
  /// The image's digest.
  std::string digest;
  std::vector<FileLock> in_use;

  bool is_declared() const { return !folder.empty(); }
};

}  // namespace fleet
