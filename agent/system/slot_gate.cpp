#include "agent/system/slot_gate.hpp"

#include "shared/base/error.hpp"

namespace fleet {

SlotGate::Hold::Hold(SlotGate& gate, bool alone, const std::stop_token& stop)
    : gate_(gate), taken_(alone ? gate.slots_ : 1) {
  std::unique_lock lock(gate_.mutex_);
  gate_.line_.push_back(this);
  const bool admitted =
      gate_.changed_.wait(lock, stop, [this] { return gate_.line_.front() == this && gate_.free_ >= taken_; });
  std::erase(gate_.line_, this);
  gate_.changed_.notify_all();
  if (!admitted) throw Stopped();
  joined_others_ = gate_.free_ < gate_.slots_;
  gate_.free_ -= taken_;
  entry_ = ++gate_.entries_;
}

SlotGate::Hold::~Hold() {
  const std::scoped_lock lock(gate_.mutex_);
  gate_.free_ += taken_;
  gate_.changed_.notify_all();
}

bool SlotGate::Hold::was_shared() const {
  const std::scoped_lock lock(gate_.mutex_);
  return joined_others_ || gate_.entries_ != entry_;
}

}  // namespace fleet
