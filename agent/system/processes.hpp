#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <vector>

#include "shared/base/files.hpp"
#include "shared/base/time.hpp"

namespace fleet {

/// From SIGTERM to SIGKILL. A GPU runtime that is killed outright can leak the device's memory.
constexpr Seconds kGracePeriod{3};

/// What keepers call themselves, those in Python too.
constexpr const char* kKeeperName = "fleet-keeper";

/// What /proc says of a process.
struct ProcessFacts {
  pid_t pid = 0;
  pid_t parent = 0;
  uid_t user = 0;
  std::string name;
  std::int64_t threads = 0;
  /// In ticks since boot. It tells the process from a later one with its number.
  std::int64_t start = 0;
  std::int64_t resident_bytes = 0;
  /// It only waits to be reaped.
  bool has_ended = false;
  /// It passes a warning on to its descendants.
  bool is_keeper = false;
};
using ProcessList = std::vector<ProcessFacts>;

fs::path proc_path(pid_t pid, const char* file);
/// Empty if the process is gone, or is not ours to read.
std::string read_proc_file(pid_t pid, const char* file);

std::optional<ProcessFacts> find_process(pid_t pid);
ProcessList list_processes();
/// Those of `all` that `is_root` picks, and their descendants.
ProcessList find_trees(const ProcessList& all, const std::function<bool(const ProcessFacts&)>& is_root);
ProcessList find_own_descendants();

/// Sends SIGTERM to what `find` returns, and from `kill_at` on, SIGKILL. False if some process outlasts that too, as
/// one that is stuck in a driver does.
bool end_processes(const std::function<ProcessList()>& find, Deadline kill_at);

}  // namespace fleet
