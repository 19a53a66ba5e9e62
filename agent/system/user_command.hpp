#pragma once

#include "agent/system/job_log.hpp"
#include "agent/system/keeper.hpp"
#include "shared/arch/device.hpp"
#include "shared/spec/run_settings.hpp"

namespace fleet {

/// What a line of a command's output means.
enum class Sign : std::uint8_t { none, progress, enough };

/// A build's command, or a suite's.
struct UserCommand {
  Strings argv;
  Variables variables;
  fs::path directory;
  /// From its start, or from its latest progress.
  Seconds patience{0};
  std::string input;
  /// Gets each line before the log does, and may cut from it.
  std::function<Sign(std::string& line)> watch;
};

struct CommandEnd {
  /// Unset if it was stopped: for its patience, or since its watcher had seen enough.
  std::optional<ExitStatus> status;
  bool has_timed_out = false;
  OutputTail output;
  /// The limit that it was ended for; empty if none.
  std::string breach;

  bool ok() const { return status && status->ok(); }
  bool lacks_program() const;
  /// The signal that ended it; 0 if none did.
  int signal() const;
  /// Of one that ended by itself: "exited with status 1", "was killed by SIGSEGV".
  std::string describe() const;
};

/// Those that tell a command its arch. On a CPU, compilers are to build for the `run_archs`.
Variables arch_variables(const Device& device, const Strings& run_archs = {});
/// Those that tell a job of its run.
Variables run_variables(const RunFacts& facts);

/// Runs `kept` with the input, patience and watcher of `command`. None of its processes is left when this returns.
/// Throws Stopped, or any other exception for a fault of the machine.
CommandEnd run_kept_command(KeptCommand kept, const UserCommand& command, JobLog& log, const std::stop_token& stop);
/// A missing program then gives the same status inside and outside the sandbox.
Strings by_way_of_shell(const Strings& argv);

}  // namespace fleet
