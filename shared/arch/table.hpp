#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/names.hpp"

namespace fleet {

FLEET_ENUM(Vendor, cpu, nvidia, amd, intel);

/// `fp8` is either of the two families of formats. `block_scales` are applied by the matrix units.
FLEET_ENUM(Capability, fp64, bf16, fp8, tf32, tensor_cores, tma, clusters, blackwell_tma, fp8_ocp, fp8_fnuz, int4, fp4,
           block_scales);
using Capabilities = std::vector<Capability>;

/// A way to run a kernel on a device.
FLEET_ENUM(Api, cuda, hip, level_zero, opencl);

struct Arch {
  std::string name;
  Vendor vendor = Vendor::cpu;
  /// The most specific first.
  Strings families;
  Capabilities capabilities;
  Strings aliases;
  /// NVIDIA only: 86 for 8.6.
  int compute_capability = 0;
  /// Intel only: the PCI ids of its devices, the most usual first.
  std::vector<unsigned> device_ids;
};

/// A model that a config can ask for by name.
struct Card {
  std::string name;
  std::string arch;
  /// Other words that stand for it in a driver's product name.
  Strings aliases;
};

std::span<const Arch> arch_table();
std::span<const Card> card_table();

/// The table's entry, or for a vendor's arch that it lacks, one that takes after its relatives.
std::optional<Arch> find_arch(std::string_view name);
/// One that the table lacks is named after its id, as "intel_e20c". Empty for 0, which is no id.
std::string find_intel_arch(unsigned device_id);
/// The table's name for the card that a driver calls `product`; empty if there is none.
std::string find_card(std::string_view arch, std::string_view product);
/// The arch's capabilities, less those that this product was built without.
Capabilities capabilities_of(const Arch& arch, std::string_view product);

}  // namespace fleet
