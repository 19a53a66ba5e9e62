#include "shared/base/time.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace fleet {
namespace {

std::atomic<Clock::rep> ticks_advanced = 0;

}  // namespace

Clock::time_point Clock::now() {
  return time_point(steady_clock::now().time_since_epoch() + duration(ticks_advanced.load()));
}

void Clock::advance(Seconds by) {
  ticks_advanced += std::chrono::duration_cast<duration>(by).count();
}

bool sleep_for(Seconds delay, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, after(delay), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace fleet
