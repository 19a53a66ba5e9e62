#pragma once

#include "agent/trial/errand.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// The calls that had to come before a case for it to fail.
enum class LeadIn : std::uint8_t { none, earlier_cases, other_dtypes };

struct Reproduction {
  Outcome outcome;
  LeadIn lead_in = LeadIn::none;
};

/// Runs an errand's only case. If it passes alone, it runs again after the calls that come before it in its cell, and
/// then after those of the op's other dtypes too, since an op may keep state.
Reproduction reproduce(const Cell& cell, const Errand& errand);

/// "after the op has run in its other dtypes", for any but `none`.
std::string describe(LeadIn lead_in);

}  // namespace fleet
