#pragma once

#include <atomic>
#include <ctime>
#include <functional>
#include <thread>

#include "agent/system/limits.hpp"
#include "shared/base/files.hpp"

namespace fleet {

/// Holds this process's descendants to their limits, by looking at them again and again. It runs in a keeper, outside
/// the sandbox, and needs neither root nor a cgroup.
class Watchdog {
 public:
  /// `box` is the folder that they can write. `on_breach` is called once at most, from another thread.
  Watchdog(const SandboxLimits& limits, fs::path box, std::function<void(const std::string&)> on_breach);

  bool has_seen_breach() const { return has_seen_breach_; }
  /// Once the descendants are gone: looks a last time, and after a breach, makes room for the run's other cells.
  void finish();

 private:
  /// `look` returns a breach, or nothing.
  void keep_looking(const std::function<std::string()>& look, const std::stop_token& stop);
  std::string look_at_processes() const;
  std::string look_at_box(const std::stop_token& stop);
  /// A file beside the box, which grows by a byte whenever any of its sandboxes' keepers is about to make room in it.
  fs::path overflows_file() const { return box_.parent_path() / "overflows"; }
  std::uintmax_t count_overflows() const;

  SandboxLimits limits_;
  fs::path box_;
  std::function<void(const std::string&)> on_breach_;
  /// Files are stamped by a coarser clock.
  std::time_t start_ = std::time(nullptr) - 1;
  std::uintmax_t earlier_overflows_ = count_overflows();
  std::atomic<std::int64_t> box_bytes_ = 0;
  std::atomic<bool> has_seen_breach_ = false;
  /// Apart, so that a long walk through files does not leave memory unwatched.
  std::jthread process_watcher_;
  std::jthread box_watcher_;
};

/// Has the kernel refuse, well above the limits, what could do harm between two looks. Children inherit that.
void set_backstops(const SandboxLimits& limits);

}  // namespace fleet
