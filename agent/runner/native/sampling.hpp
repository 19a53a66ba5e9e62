#pragma once

#include "agent/runner/native/staged_call.hpp"
#include "shared/tensor/store.hpp"

namespace fleet {

/// One process's timed launches of one benchmark.
class KernelSampling {
 public:
  /// Warms up. `low` and `high` are shaped as the call's outputs, and get each element's least and greatest value,
  /// or with `keeps_last`, its latest.
  KernelSampling(StagedCall& call, Tensors low, Tensors high, bool keeps_last);

  /// In microseconds.
  Values take_turn(const message::TakeTurn& turn);
  /// Of all turns.
  double median() const { return median_of(samples_); }

 private:
  double sample();

  StagedCall& call_;
  Tensors low_;
  Tensors high_;
  bool keeps_last_;
  TensorStore store_;
  Tensors latest_;
  Values samples_;
};

}  // namespace fleet
