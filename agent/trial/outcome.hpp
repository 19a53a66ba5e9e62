#pragma once

#include "shared/cases/shrink.hpp"
#include "shared/protocol/reuse.hpp"

namespace fleet {

struct Outcome {
  CellResult result;
  bool machine_fault = false;
  std::vector<Recording> recordings;
  /// The place in the agenda of the case at which a fault ended the trial.
  std::optional<std::size_t> interruption;
  /// The cases that ran, in their order.
  std::vector<TriedCase> tried_cases;
  /// The tensors of a case that is reproduced, as .npy files by name.
  Variables files;
  /// Above 0, the result only lists a suite's tests.
  int most_parts = 0;
  /// These two are for later runs.
  std::optional<Footprint> footprint;
  std::vector<CompileRecipe> recipes;
};

}  // namespace fleet
