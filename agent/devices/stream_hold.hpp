#pragma once

#include <chrono>
#include <semaphore>
#include <tuple>

namespace fleet {

/// Keeps a stream waiting, in a callback on the host, while both events and a launch are queued behind it.
class StreamHold {
 public:
  /// A launch that itself waits for the stream would otherwise never return.
  static void wait(void* hold) {
    std::ignore = static_cast<StreamHold*>(hold)->go_.try_acquire_for(std::chrono::seconds(2));
  }
  void release() { go_.release(); }

 private:
  std::counting_semaphore<> go_{0};
};

}  // namespace fleet
