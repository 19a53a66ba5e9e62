#pragma once

#include <atomic>
#include <thread>

#include "agent/workspace/host.hpp"

namespace fleet {

/// Keeps the caches within cache_gb and the disk from running low, by removing what was used longest ago and is not in
/// use. It also clears up after agents that were killed. Several may share one state folder.
class Janitor {
 public:
  /// Returns once no process of an earlier agent's jobs is left.
  explicit Janitor(const Host& host);

  /// Caches grow only by work.
  void note_work() { has_news_ = true; }
  /// Why the agent should take no work for now; empty if it can.
  std::string reason_to_pause() const;

 private:
  void work_until(const std::stop_token& stop);
  void make_round(const std::stop_token& stop);

  const Host& host_;
  std::atomic<bool> has_news_ = true;
  /// The disk was still low after the latest round.
  std::atomic<bool> has_failed_to_make_room_ = false;
  /// HOME is far too large, and cannot be trimmed while any job runs.
  std::atomic<bool> awaits_idleness_ = false;
  std::jthread thread_;
};

}  // namespace fleet
