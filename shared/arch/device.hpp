#pragma once

#include <cstdint>
#include <string>

#include "shared/arch/table.hpp"
#include "shared/base/json_fwd.hpp"

namespace fleet {

/// A card that a machine has, and that no runtime offers.
struct UnusableGpu {
  Vendor vendor = Vendor::nvidia;
  std::string cause;
  FLEET_MEMBERS(vendor, cause);
};

/// A GPU, or a machine's CPU.
struct Device {
  /// Unique on its machine: "cpu", "cuda:0".
  std::string id;
  std::string arch;
  std::string family;
  /// The arch table's name for the model; empty if it has none.
  std::string card;
  /// What the driver calls it.
  std::string product;
  std::string uuid;
  std::string driver;
  Capabilities capabilities;
  std::int64_t memory_bytes = 0;
  /// How many cells may execute on it at once.
  int slots = 1;
  /// How many more shards may compute their references on the host meanwhile.
  int lookahead = 0;
  /// Those through which it takes native kernels, the preferred first.
  std::vector<Api> apis;
  /// "0000:3b:00.0"; empty if unknown. It tells that two APIs see one card.
  std::string pci;
  /// On a CPU: those of its machine, at most one of each vendor. No other device may stand in for them.
  std::vector<UnusableGpu> unusable_gpus;

  bool is_gpu() const { return arch != "cpu"; }
  FLEET_MEMBERS(id, arch, family, card, product, uuid, driver, capabilities, memory_bytes, slots, lookahead, apis, pci,
                unusable_gpus);
};
FLEET_DECLARE_JSON(Device);

/// Fills in what the arch table knows. Throws InputError for an arch that cannot exist.
Device describe_device(std::string id, const std::string& arch, std::string product);
/// An arch that only a newer agent knows answers to its name alone.
Arch arch_of(const Device& device);

}  // namespace fleet
