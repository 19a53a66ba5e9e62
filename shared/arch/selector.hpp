#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/arch/table.hpp"

namespace fleet {

/// A selector names a vendor or a family ("amd", "ampere": any one member), an arch ("sm_86") or a card ("A100").
/// This one stands for the arches of the enrolled GPUs.
constexpr std::string_view kNativeSelector = "native";

/// The table's spelling, whatever the alias, letter case or separators. Throws InputError with the nearest name.
std::string canonical_selector(std::string_view name);

bool is_card(std::string_view selector);
/// The arches that a canonical selector can land on.
std::vector<Arch> arches_of(std::string_view selector);
/// Whether a device of this arch and card (which may be empty) answers to a canonical selector.
bool selects(std::string_view selector, const Arch& arch, std::string_view card);

}  // namespace fleet
