#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "shared/base/environment.hpp"
#include "shared/base/text.hpp"
#include "shared/base/time.hpp"

namespace fleet {

struct Account {
  uid_t user = 0;
  gid_t group = 0;
};

struct Command {
  Strings argv;
  /// Unset: this process's own.
  std::optional<Variables> variables;
  fs::path directory;
  /// The child's descriptor, then ours. It inherits no others; 0, 1 and 2 default to /dev/null.
  std::map<int, int> descriptors;
  std::optional<Account> account;
  /// Sends the child SIGTERM when the thread that started it ends, however that happens.
  bool ends_with_parent = false;
};

/// A shell, and a keeper, exits with this plus the signal that ended its command.
constexpr int kKilledBySignal = 128;

struct ExitStatus {
  int code = 0;
  int signal = 0;

  static ExitStatus from_wait_status(int status);
  bool ok() const { return code == 0 && signal == 0; }
  /// "exited with status 1", "was killed by SIGSEGV".
  std::string describe() const;
};

/// A child in a session of its own, with default signal handling. It is stopped with this object.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  /// Nothing while the child runs.
  std::optional<ExitStatus> poll();
  ExitStatus wait();
  /// SIGTERM, then SIGKILL for its process group once `grace` has passed.
  ExitStatus stop(Seconds grace);
  /// Lets the child outlive this object.
  void detach() { detached_ = true; }

 private:
  std::optional<ExitStatus> reap(int options);

  pid_t pid_ = -1;
  std::optional<ExitStatus> status_;
  bool detached_ = false;
};

struct Captured {
  ExitStatus status;
  std::string out;
  std::string err;
};

/// Runs a trusted helper program to its end. Throws Stopped.
Captured capture(Command command, std::string_view input = {}, const std::stop_token& stop = {});

}  // namespace fleet
