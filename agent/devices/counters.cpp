#include "agent/devices/counters.hpp"

#include <fmt/core.h>

#include <fstream>
#include <map>

#include "agent/devices/nvml.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

/// Those in NVIDIA's Xid catalog that only the card or its firmware cause. Any other may be a kernel's doing, as 13,
/// 31, 43, 45 and 109 are, or tells of a repair that worked, as 63 does.
const char* describe_hardware_xid(std::uint64_t xid) {
  static const std::map<std::uint64_t, const char*> meanings{{48, "a double-bit ECC error"},
                                                             {64, "a memory row could not be remapped"},
                                                             {74, "an NVLink error"},
                                                             {79, "the GPU has fallen off the bus"},
                                                             {94, "a contained memory error"},
                                                             {95, "an uncontained memory error"},
                                                             {119, "the GPU's firmware did not answer"},
                                                             {120, "an error in the GPU's firmware"},
                                                             {140, "an unrecovered ECC error"},
                                                             {143, "the GPU failed to initialise"}};
  return meanings.contains(xid) ? meanings.at(xid) : nullptr;
}

}  // namespace

ErrorCounters read_error_counters(const Device& device) {
  if (device.id.starts_with("hip:") && !device.pci.empty())
    return {.uncorrected = read_amd_uncorrected(fs::path("/sys/bus/pci/devices") / device.pci / "ras")};
  return read_nvidia_errors(device);
}

std::optional<double> read_load(const Device& device) {
  if (!device.id.starts_with("hip:")) return read_nvidia_load(device);
  std::ifstream file(fs::path("/sys/bus/pci/devices") / device.pci / "gpu_busy_percent");
  double percent = 0;
  return file >> percent ? std::optional(percent / 100) : std::nullopt;
}

std::optional<std::uint64_t> read_amd_uncorrected(const fs::path& folder) {
  std::optional<std::uint64_t> sum;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (!entry->path().string().ends_with("_err_count")) continue;
    std::ifstream lines(entry->path());
    std::string kind;
    for (std::uint64_t count = 0; lines >> kind >> count;) {
      if (kind == "ue:") sum = sum.value_or(0) + count;
    }
  }
  return sum;
}

std::string ErrorLedger::enter(const ErrorCounters& now) {
  Strings evidence;
  for (const std::uint64_t xid : now.xids) {
    if (const char* meaning = describe_hardware_xid(xid))
      append_unique(evidence, fmt::format("Xid {}: {}", xid, meaning));
  }
  if (now.uncorrected && known_.uncorrected && *now.uncorrected > *known_.uncorrected)
    evidence.push_back(fmt::format("uncorrected ECC errors rose from {} to {}", *known_.uncorrected, *now.uncorrected));
  if (now.is_remap_pending && !known_.is_remap_pending)
    evidence.emplace_back("a bad memory row stays in use until the GPU is reset");
  if (now.has_remap_failed && !known_.has_remap_failed) evidence.emplace_back("remapping a bad memory row has failed");
  if (now.is_lost && !known_.is_lost) evidence.emplace_back("the driver has lost the GPU");

  const std::optional<std::uint64_t> count = now.uncorrected ? now.uncorrected : known_.uncorrected;
  known_ = now;
  known_.uncorrected = count;
  return join(evidence, "; ");
}

}  // namespace fleet
