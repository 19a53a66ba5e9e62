#pragma once

#include <atomic>
#include <functional>

#include "agent/devices/counters.hpp"
#include "agent/system/slot_gate.hpp"
#include "agent/workspace/host.hpp"

namespace fleet {

/// Why a device is looked at. Each calls for the checks of those before it, and more.
enum class Occasion : std::uint8_t {
  /// None, once the device has been checked.
  passed_cell,
  /// The driver's counters.
  routine,
  /// The owner's health_command.
  failed_cell,
  /// The self-test.
  crash,
};

/// Tells a bad card from bad code. Safe to share between threads.
class DeviceHealth {
 public:
  /// `presence` is the gate that a benchmark holds whole.
  DeviceHealth(const Device& device, const Host& host, SlotGate& presence)
      : device_(device), host_(host), presence_(presence) {}

  /// Calls `conclude` with the evidence against the device, which is empty if there is none, before any other check
  /// begins. So no thread reports a failure ahead of the evidence that explains it. The first check is a whole one.
  /// Throws Stopped.
  void check(Occasion occasion, const std::stop_token& stop, const std::function<void(const std::string&)>& conclude);
  /// Whether there has been evidence since it last passed a whole check.
  bool is_suspect() const { return is_suspect_; }

 private:
  std::string gather_evidence(Occasion occasion, const std::stop_token& stop);
  std::string ask_health_command(const std::stop_token& stop) const;
  std::string ask_self_test(const std::stop_token& stop) const;

  const Device& device_;
  const Host& host_;
  SlotGate& presence_;
  SlotGate turn_{1};
  ErrorLedger ledger_;
  std::atomic<bool> is_new_ = true;
  std::atomic<bool> is_suspect_ = false;
};

}  // namespace fleet
