#include "shared/arch/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace fleet {
namespace {

using enum Capability;

Arch nvidia(int version, Strings families, Strings aliases = {}) {
  Capabilities capabilities{fp64};
  if (version >= 70) capabilities.push_back(tensor_cores);
  if (version >= 80) capabilities.insert(capabilities.end(), {bf16, tf32});
  if (version >= 89) capabilities.insert(capabilities.end(), {fp8, fp8_ocp});
  if (version >= 75 && version < 90) capabilities.push_back(int4);
  if (version >= 90) capabilities.insert(capabilities.end(), {tma, clusters});
  if (version >= 100) capabilities.insert(capabilities.end(), {blackwell_tma, fp4, block_scales});
  return {
      "sm_" + std::to_string(version), Vendor::nvidia, std::move(families), capabilities, std::move(aliases), version};
}

Arch intel(std::string name, Strings families, Capabilities capabilities, std::vector<unsigned> ids,
           Strings aliases = {}) {
  return {std::move(name), Vendor::intel, std::move(families), std::move(capabilities), std::move(aliases), 0,
          std::move(ids)};
}

constexpr std::string_view kIntelPrefix = "intel_";

bool is_hex(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// An arch that the table lacks takes after the first relative that it has, or else has no capability to speak of.
template <typename IsRelative>
Arch take_after(Arch unknown, IsRelative is_relative) {
  const auto relative = std::ranges::find_if(arch_table(), is_relative);
  if (relative == arch_table().end()) return unknown;
  unknown.families = relative->families;
  unknown.capabilities = relative->capabilities;
  return unknown;
}

/// A Radeon's target is "gfx", its generation in two digits, and two more for the chip. Those of gfx9 differ too much.
Arch unknown_amd(std::string_view name) {
  return take_after({std::string(name), Vendor::amd, {}, {fp64}}, [&](const Arch& arch) {
    return name.size() == 7 && arch.name.size() == 7 && arch.name.starts_with(name.substr(0, 5));
  });
}

/// The PCI ids of one generation share their first byte.
Arch unknown_intel(std::string_view name) {
  const auto id = static_cast<unsigned>(std::stoul(std::string(name.substr(kIntelPrefix.size())), nullptr, 16));
  return take_after(intel(std::string(name), {}, {}, {id}), [&](const Arch& arch) {
    return !arch.device_ids.empty() && arch.device_ids.front() >> 8U == id >> 8U;
  });
}

/// " nvidia a100 sxm4 80gb ": whole words can then be found by their surrounding spaces.
std::string as_words(std::string_view text) {
  std::string words = " " + lower(text) + " ";
  std::ranges::replace_if(words, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  return words;
}

}  // namespace

std::span<const Arch> arch_table() {
  static const std::vector<Arch> table{
      {"cpu", Vendor::cpu, {}, {fp64, bf16, fp8, fp8_ocp, fp8_fnuz, int4, fp4, block_scales}},

      nvidia(50, {"maxwell"}),
      nvidia(52, {"maxwell"}),
      nvidia(53, {"maxwell"}),
      nvidia(60, {"pascal"}),
      nvidia(61, {"pascal"}),
      nvidia(62, {"pascal"}),
      nvidia(70, {"volta"}),
      nvidia(72, {"volta"}),
      nvidia(75, {"turing"}),
      nvidia(80, {"ampere"}),
      nvidia(86, {"ampere"}),
      nvidia(87, {"ampere"}),
      nvidia(89, {"ada"}),
      nvidia(90, {"hopper"}, {"sm_90a"}),
      nvidia(100, {"blackwell-dc", "blackwell"}, {"sm_100a", "sm_100f"}),
      nvidia(103, {"blackwell-dc", "blackwell"}, {"sm_103a", "sm_103f"}),
      nvidia(110, {"blackwell-dc", "blackwell"}, {"sm_110a", "sm_110f"}),
      nvidia(120, {"blackwell-consumer", "blackwell"}, {"sm_120a", "sm_120f"}),
      nvidia(121, {"blackwell-consumer", "blackwell"}, {"sm_121a", "sm_121f"}),

      {"gfx908", Vendor::amd, {"cdna1", "cdna"}, {fp64, bf16, tensor_cores}},
      {"gfx90a", Vendor::amd, {"cdna2", "cdna"}, {fp64, bf16, tensor_cores}},
      {"gfx942", Vendor::amd, {"cdna3", "cdna"}, {fp64, bf16, fp8, fp8_fnuz, tf32, tensor_cores}},
      {"gfx950", Vendor::amd, {"cdna4", "cdna"}, {fp64, bf16, fp8, fp8_ocp, fp4, block_scales, tensor_cores}},
      {"gfx1030", Vendor::amd, {"rdna2", "rdna"}, {fp64}},
      {"gfx1100", Vendor::amd, {"rdna3", "rdna"}, {fp64, bf16, int4, tensor_cores}},
      {"gfx1201", Vendor::amd, {"rdna4", "rdna"}, {fp64, bf16, fp8, fp8_ocp, int4, tensor_cores}},

      intel("dg2", {"alchemist"}, {bf16, int4, tensor_cores}, {0x56a0, 0x56a1, 0x56a5, 0x56c0, 0x56c1}),
      intel("b580", {"battlemage", "xe2"}, {fp64, bf16, tf32, int4, tensor_cores}, {0xe20b, 0xe209}, {"bmg"}),
      intel("b60", {"battlemage", "xe2"}, {fp64, bf16, tf32, int4, tensor_cores}, {0xe211}),
      intel("b70", {"battlemage", "xe2"}, {fp64, bf16, tf32, int4, tensor_cores}, {0xe223}),
      intel("pvc", {"xe-hpc"}, {fp64, bf16, tf32, int4, tensor_cores},
            {0x0bd5, 0x0bd6, 0x0bda, 0x0bdb, 0x0bd7, 0x0bd8, 0x0bd9, 0x0b69, 0x0b6e}),
      intel("lnl", {"xe2"}, {fp64, bf16, tf32, int4, tensor_cores}, {0x64a0}),
      intel("ptl", {"xe3"}, {fp64, bf16, tf32, int4, tensor_cores},
            {0xb080, 0xb081, 0xb082, 0xb083, 0xb090, 0xb091, 0xb092, 0xb0a0, 0xb0a1, 0xb0a2}),
      intel("mtl", {"xe-lpg"}, {fp64}, {0x7d55}),
      intel("arl", {"xe-lpg"}, {fp64, bf16, int4, tensor_cores}, {0x7d51}),
      intel("rpl", {"xe-lp"}, {}, {0xa7a0}),
  };
  return table;
}

std::span<const Card> card_table() {
  static const std::vector<Card> table{
      {"M40", "sm_52"},
      {"P100", "sm_60"},
      {"V100", "sm_70", {"V100S"}},
      {"T4", "sm_75"},
      {"A100", "sm_80"},
      {"A30", "sm_80"},
      {"A10", "sm_86"},
      {"A10G", "sm_86"},
      {"A40", "sm_86"},
      {"A6000", "sm_86"},
      {"RTX3090", "sm_86", {"RTX 3090"}},
      {"L4", "sm_89"},
      {"L40", "sm_89"},
      {"L40S", "sm_89"},
      {"RTX4090", "sm_89", {"RTX 4090"}},
      {"H100", "sm_90"},
      {"H200", "sm_90"},
      {"GH200", "sm_90"},
      {"B200", "sm_100"},
      {"GB200", "sm_100"},
      {"B300", "sm_103"},
      {"RTX5090", "sm_120", {"RTX 5090"}},
      {"MI210", "gfx90a"},
      {"MI250X", "gfx90a"},
      {"MI300X", "gfx942"},
      {"MI355X", "gfx950"},
      {"A770", "dg2"},
      {"Flex170", "dg2", {"Flex 170"}},
  };
  return table;
}

std::optional<Arch> find_arch(std::string_view name) {
  const auto table = arch_table();
  if (const auto known = std::ranges::find(table, name, &Arch::name); known != table.end()) return *known;
  if (name.starts_with("gfx") && (name.size() == 6 || name.size() == 7) && is_hex(name.substr(3)))
    return unknown_amd(name);
  if (name.starts_with(kIntelPrefix) && name.size() == kIntelPrefix.size() + 4 &&
      is_hex(name.substr(kIntelPrefix.size())))
    return unknown_intel(name);
  const auto version = name.starts_with("sm_") ? parse_integer(name.substr(3)) : std::nullopt;
  if (!version || *version < 10 || *version > 9999) return std::nullopt;
  const auto sibling = std::ranges::find_if(table, [&](const Arch& arch) {
    return arch.vendor == Vendor::nvidia && arch.compute_capability / 10 == *version / 10;
  });
  return nvidia(static_cast<int>(*version), sibling != table.end() ? sibling->families : Strings{});
}

std::string find_intel_arch(unsigned device_id) {
  for (const Arch& arch : arch_table()) {
    if (std::ranges::count(arch.device_ids, device_id) > 0) return arch.name;
  }
  return device_id != 0 ? fmt::format("{}{:04x}", kIntelPrefix, device_id) : "";
}

std::string find_card(std::string_view arch, std::string_view product) {
  const std::string words = as_words(product);
  const auto is_named = [&](const std::string& name) { return words.find(as_words(name)) != std::string::npos; };
  for (const Card& card : card_table()) {
    if (card.arch == arch && (is_named(card.name) || std::ranges::any_of(card.aliases, is_named))) return card.name;
  }
  return {};
}

Capabilities capabilities_of(const Arch& arch, std::string_view product) {
  Capabilities capabilities = arch.capabilities;
  if (arch.name != "sm_75") return capabilities;
  // TU116 and TU117 report 7.5 like every Turing, but have no tensor cores.
  const std::string words = as_words(product);
  for (const char* model :
       {" gtx 16", " mx", " t400 ", " t500 ", " t550 ", " t600 ", " t1000 ", " t1200 ", " t2000 "}) {
    if (words.find(model) != std::string::npos) capabilities = {fp64};
  }
  return capabilities;
}

}  // namespace fleet
