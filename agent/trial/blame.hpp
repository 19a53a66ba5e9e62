#pragma once

#include "agent/trial/cell.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// The code that was running. Only the op, or what stands in for it, can fail a cell.
enum class Culprit : std::uint8_t { op, stand_in, reference, make_inputs, draw, check };

inline bool is_under_test(Culprit culprit) {
  return culprit == Culprit::op || culprit == Culprit::stand_in;
}

/// What a runner's fault means for a cell.
Outcome outcome_of_fault(const Cell& cell, const RunnerFault& fault, Culprit culprit);

}  // namespace fleet
