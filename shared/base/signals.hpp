#pragma once

#include <atomic>
#include <stop_token>
#include <thread>

namespace fleet {

/// Turns SIGINT, SIGTERM and SIGHUP into a stop request. A second SIGINT ends the program at once.
/// Create it before any other thread, so that all of them inherit its signal mask.
class ShutdownSignal {
 public:
  ShutdownSignal();
  ShutdownSignal(const ShutdownSignal&) = delete;
  ShutdownSignal& operator=(const ShutdownSignal&) = delete;
  ~ShutdownSignal();

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::atomic<bool> closing_ = false;
  std::thread listener_;
};

}  // namespace fleet
