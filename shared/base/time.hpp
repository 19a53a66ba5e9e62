#pragma once

#include <chrono>
#include <stop_token>

namespace fleet {

using Seconds = std::chrono::duration<double>;

/// The steady clock, which a test can advance instead of waiting.
struct Clock : std::chrono::steady_clock {
  using time_point = std::chrono::time_point<Clock, duration>;

  static time_point now();
  static void advance(Seconds by);
};

using Deadline = Clock::time_point;

inline Deadline after(Seconds delay) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(delay);
}
inline Seconds since(Clock::time_point start) {
  return Clock::now() - start;
}

/// False if `stop` cut the sleep short.
bool sleep_for(Seconds delay, const std::stop_token& stop);

}  // namespace fleet
