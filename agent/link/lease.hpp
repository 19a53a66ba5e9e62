#pragma once

#include <algorithm>
#include <atomic>

#include "shared/base/time.hpp"

namespace fleet {

/// For how long the agent may go on with its work. It counts from when it asked, so it gives up no later than the
/// coordinator gives that work away. Safe to share between threads.
class Lease {
 public:
  explicit Lease(Seconds length) : length_(length), expiry_(after(length)) {}

  Seconds length() const { return length_; }
  Seconds left() const { return expiry_.load() - Clock::now(); }

  void renew(Clock::time_point asked, Seconds granted) { expiry_ = after(granted - since(asked)); }

  /// Without the database nobody can give its work away, and every lease is extended when that is back.
  void ride_out_outage() { expiry_ = std::max(expiry_.load(), after(length_ / 2)); }

 private:
  Seconds length_;
  std::atomic<Deadline> expiry_;
};

}  // namespace fleet
