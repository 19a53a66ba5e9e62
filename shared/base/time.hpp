#pragma once

#include <chrono>
#include <stop_token>

namespace fleet {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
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
