#pragma once

#include "agent/trial/sides.hpp"

namespace fleet {

/// A case on its way from the reference to the op, and on to the judge.
struct PreparedCase {
  /// In the agenda.
  std::size_t place;
  CaseInputs inputs;
  std::optional<CaseInputs> decoys;
  Tensors expected;
  /// What the reference does to its inputs, the op may do too.
  Findings allowed_misdeeds;
  std::optional<Answer> answer;
  bool has_passed = false;

  const CaseInputs* find_decoys() const { return decoys ? &*decoys : nullptr; }

  /// Adds what only the user's code can tell of the inputs, and what the reference makes of them. False if there is
  /// no such case.
  bool complete(const Cell& cell, Purpose purpose, Sides& sides);
};

}  // namespace fleet
