#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "shared/base/files.hpp"
#include "shared/base/time.hpp"

namespace fleet {

/// Watches the room on the file system that holds a folder. Safe to share between threads.
class DiskGauge {
 public:
  /// Without `least_free`, it is low below 256 MB, or below a twentieth of a small disk.
  DiskGauge(fs::path folder, std::optional<std::int64_t> least_free);

  /// Why there is too little room to take work; empty if there is enough.
  std::string shortage() const;
  /// Whether writes may have failed for lack of room, even if there is room again.
  bool was_full_since(Clock::time_point start) const;
  /// Whether the disk is to blame for a program that began then, and failed with this output.
  bool explains(std::string_view output, Clock::time_point start) const;

 private:
  struct Room {
    std::int64_t free = 0;
    std::int64_t wanted = 0;
    bool lacks_inodes = false;
  };
  Room look() const;

  fs::path folder_;
  std::optional<std::int64_t> least_free_;
  mutable std::atomic<Clock::time_point> last_full_{Clock::time_point::min()};
  mutable std::atomic<Clock::time_point> last_low_{Clock::time_point::min()};
  std::jthread watcher_;
};

}  // namespace fleet
