#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "shared/arch/device.hpp"
#include "shared/base/time.hpp"

namespace fleet {

/// Divides the time for which a card is held among those who hold it. Safe to share between threads.
class CardMeter {
 public:
  /// What one holder has had of the card.
  struct Reading {
    Seconds held{0};
    /// The part of that in which it ran kernels. Unset where its driver does not tell.
    std::optional<Seconds> busy;
  };

  explicit CardMeter(const Device& device);

  /// The difference of these two is a holder's.
  Reading enter() { return advance(1); }
  Reading leave() { return advance(-1); }

 private:
  Reading advance(int arrivals);
  void sample_until(const std::stop_token& stop);

  const Device& device_;
  std::mutex mutex_;
  std::condition_variable_any is_held_;
  int holders_ = 0;
  std::optional<double> load_;
  Clock::time_point last_;
  Reading reading_;
  std::jthread sampler_;
};

}  // namespace fleet
