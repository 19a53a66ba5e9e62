#pragma once

#include <array>
#include <string_view>

// The cards that the doubles of HIP and of AMD's OpenCL both show.

namespace fleet::doubles {

struct AmdCard {
  std::string_view name;
  std::string_view target;
  /// What rocminfo prints after "GPU-". That is "XX" for every card that has none.
  std::string_view serial;
};

constexpr std::array<AmdCard, 5> kAmdCards{{{"AMD Instinct MI210", "gfx90a:sramecc+:xnack-", "5c2f9d0e7a41b683"},
                                            {"AMD Radeon RX 6800", "gfx1030", "0d8b41e6c9a2f357"},
                                            {"Radeon RX 580", "gfx803", "XX"},
                                            {"AMD Radeon RX 6800", "gfx1030", "XX"},
                                            {"AMD Radeon RX 6800", "gfx1030", "XX"}}};
constexpr int kFirstAmdBus = 0x30;

}  // namespace fleet::doubles
