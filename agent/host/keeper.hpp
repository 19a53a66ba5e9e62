#pragma once

#include "shared/base/process.hpp"

namespace fleet {

/// The first argument that makes fleet-agent a keeper.
constexpr std::string_view kKeeperFlag = "--keep";

/// A program under a keeper: a process that adopts every descendant, however it detached, and kills them all when
/// the program ends, when this object does, or when the agent dies.
class KeptProcess {
 public:
  /// The command may pass descriptors up to 3.
  explicit KeptProcess(Command command);

  /// Once there is a status, no descendant is left. Death by a signal reads as 128 plus its number.
  std::optional<ExitStatus> poll() { return keeper_.poll(); }
  /// Begins to stop it, without waiting.
  void release() { lifeline_.write.close(); }

 private:
  Pipe lifeline_;
  Process keeper_;
};

/// The keeper's side. `argv` is the program's, and ends with a null.
int run_keeper(char** argv);

}  // namespace fleet
