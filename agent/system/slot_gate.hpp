#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>

namespace fleet {

/// Lets a device's slots be taken in the order asked, so that one who wants them all is not starved.
class SlotGate {
 public:
  explicit SlotGate(int slots) : slots_(slots), free_(slots) {}

  class Hold {
   public:
    /// Waits for one slot, or with `alone` for all. Throws Stopped.
    Hold(SlotGate& gate, bool alone, const std::stop_token& stop);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    /// Whether another has held a slot at any time since this one was taken.
    bool was_shared() const;

   private:
    SlotGate& gate_;
    int taken_;
    std::uint64_t entry_ = 0;
    bool joined_others_ = false;
  };

 private:
  int slots_;
  int free_;
  std::uint64_t entries_ = 0;
  std::deque<const Hold*> line_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
};

}  // namespace fleet
