#pragma once

#include "agent/runner/native/staged_call.hpp"
#include "shared/tensor/store.hpp"

namespace fleet {

/// One process's timed launches of one benchmark.
class KernelSampling {
 public:
  /// Warms up. `low` and `high` are shaped as the call's outputs, and get each element's least and greatest value.
  KernelSampling(StagedCall& call, Tensors low, Tensors high);

  /// In microseconds.
  Values take_turn(const message::TakeTurn& turn);
  /// Of all turns.
  double median() const { return median_of(samples_); }

 private:
  double sample();

  StagedCall& call_;
  Tensors low_;
  Tensors high_;
  TensorStore store_;
  Tensors latest_;
  Values samples_;
};

}  // namespace fleet
