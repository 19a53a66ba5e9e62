#pragma once

#include "agent/system/limits.hpp"
#include "shared/base/process.hpp"

namespace fleet {

/// The first argument that makes fleet-agent a keeper.
constexpr std::string_view kKeeperFlag = "--keep";

/// The first argument with which a runner's keeper becomes fleet-agent, in order to end what is left below it.
constexpr std::string_view kSweeperFlag = "--sweep";

struct KeptCommand {
  /// It may pass descriptors up to 3.
  Command command;
  /// See name_owner().
  std::string owner;
  /// For untrusted code, with the folder that it can write.
  std::optional<SandboxLimits> limits;
  fs::path box;
};

/// A program under a keeper: a process that adopts every descendant, however it detached, and ends them all when the
/// program ends, when this object does, when the agent dies, or when they pass a limit.
class KeptProcess {
 public:
  explicit KeptProcess(const KeptCommand& kept);
  KeptProcess(const KeptProcess&) = delete;
  KeptProcess& operator=(const KeptProcess&) = delete;
  /// Waits until they are gone, even if the keeper was killed.
  ~KeptProcess();

  /// Once there is a status, no descendant is left. Death by a signal reads as 128 plus its number.
  std::optional<ExitStatus> poll() { return keeper_.poll(); }
  /// Begins to stop it, without waiting.
  void release() { lifeline_.write.close(); }

  /// The limit that it has passed, going on from "the op"; empty if none. It is known before any process is ended.
  std::string breach() const;
  /// Whether someone else has signalled the keeper, so that the program's end says nothing about the program.
  bool was_interrupted();

 private:
  std::string read_note() const;

  std::string owner_;
  Pipe lifeline_;
  /// Where the keeper writes why it ends the program early.
  Fd note_;
  Process keeper_;
};

/// The keeper's side. `argv` is the program's, and ends with a null.
int run_keeper(char** argv);

/// Ends this process's descendants, and then sends `last_words` down the lifeline.
int run_sweeper(int lifeline, std::string_view last_words);

}  // namespace fleet
