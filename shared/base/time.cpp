#include "shared/base/time.hpp"

#include <condition_variable>
#include <mutex>

namespace fleet {

bool sleep_for(Seconds delay, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, after(delay), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace fleet
