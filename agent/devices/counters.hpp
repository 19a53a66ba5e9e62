#pragma once

#include <optional>
#include <vector>

#include "shared/arch/device.hpp"
#include "shared/base/files.hpp"

namespace fleet {

/// What a driver has recorded against a card.
struct ErrorCounters {
  /// Since the driver was loaded. Unset where it does not tell.
  std::optional<std::uint64_t> uncorrected;
  bool is_remap_pending = false;
  bool has_remap_failed = false;
  bool is_lost = false;
  /// NVIDIA's error reports since the last reading.
  std::vector<std::uint64_t> xids;
};

/// It touches no kernel or context, and so costs next to nothing.
ErrorCounters read_error_counters(const Device& device);
/// The sum over the blocks in an AMD card's `ras` folder.
std::optional<std::uint64_t> read_amd_uncorrected(const fs::path& folder);

/// The share of the last moment in which the card was busy, from 0 to 1. Unset where its driver does not tell.
std::optional<double> read_load(const Device& device);

/// Tells each piece of evidence once.
class ErrorLedger {
 public:
  /// What is new in a reading, and shows the hardware at fault; empty if nothing. The first count is taken as old.
  std::string enter(const ErrorCounters& now);

 private:
  ErrorCounters known_;
};

}  // namespace fleet
