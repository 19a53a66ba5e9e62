#pragma once

#include "agent/trial/cell.hpp"

namespace fleet {

/// A cell's hold on DeviceShare::presence, whose time goes into its ledger.
class Presence {
 public:
  /// Throws Stopped.
  explicit Presence(const Station& at, bool alone = false);
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  ~Presence();

 private:
  CardMeter& meter_;
  std::shared_ptr<Ledger> ledger_;
  SlotGate::Hold hold_;
  Clock::time_point start_ = Clock::now();
  CardMeter::Reading first_;
};

/// Of an attempt that has ended, on so many cards.
GpuSeconds split_gpu_seconds(const Ledger& ledger, std::size_t cards);

}  // namespace fleet
