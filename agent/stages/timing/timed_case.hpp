#pragma once

#include <span>

#include "agent/trial/case_judge.hpp"
#include "shared/cases/benchmarks.hpp"
#include "shared/judge/judge.hpp"

namespace fleet {

/// A benchmark's inputs, and what its outputs must be.
class TimedCase {
 public:
  /// Throws RunnerFault if the reference or make_inputs does.
  TimedCase(const Cell& cell, Benchmark benchmark, Callee& reference);

  const Benchmark& benchmark() const { return benchmark_; }
  const CaseInputs& inputs() const { return inputs_; }
  /// Other values of the same shapes. Null where no stream can be probed.
  const CaseInputs* decoys() const { return decoys_ ? &*decoys_ : nullptr; }
  std::size_t bytes() const { return 2 * (inputs_.bytes() + bytes_of(expected_)); }
  /// Of the op's own inputs and outputs, once those have passed.
  std::size_t bytes_moved() const { return inputs_.bytes() + bytes_of(proven_); }

  /// The judgement of the first set of outputs that does not pass.
  std::optional<Judgement> find_fault(const std::vector<Tensors>& bounds);

 private:
  const Cell* cell_;
  Benchmark benchmark_;
  CaseInputs inputs_;
  std::optional<CaseInputs> decoys_;
  TensorStore store_;
  Tensors expected_;
  Draws draws_;
  /// Outputs that passed. Most ops give the same bits again, and the device need not wait while those are judged.
  Tensors proven_;
};

}  // namespace fleet
