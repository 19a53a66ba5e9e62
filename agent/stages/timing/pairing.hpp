#pragma once

#include "agent/stages/timing/exclusive_use.hpp"
#include "agent/trial/outcome.hpp"
#include "shared/perf/decision.hpp"
#include "shared/perf/kernel_times.hpp"

namespace fleet {

/// One benchmark's times at the head and at the base, and what is made of them.
struct Pairing {
  BenchmarkResult result;
  Recording head;
  Recording base;
  KernelsOfProcesses kernels_of_head;
  KernelsOfProcesses kernels_of_base;
  Steadiness steadiness = Steadiness::unknown;
  /// No more processes are wanted.
  bool done = false;

  /// `blank` has no times yet. What the run asks for replaces its min_effect.
  static Pairing begin(const Recording& blank, const BenchmarkChoice& choice);

  bool is_compared() const { return result.base_state == BaseState::compared; }
  /// From here on, only the head is timed.
  void give_up_on_base(BaseState state, std::string reason);
  void forget_times();
  /// A change cannot loosen its own check.
  void heed_base_min_effect(double least, const BenchmarkChoice& choice);
  /// After each round. It is one of `benchmark_count` in the run.
  void decide(std::size_t benchmark_count, double test_timeout, const ExclusiveUse& device);
  /// Once it is done, and while the device is still held.
  void sum_up(const ExclusiveUse& device);
  void move_into(Outcome& outcome);
};

Platform describe_platform(const Cell& cell, Host& host);

/// Fails a cell for a benchmark that is slower, and makes a pass an error for one that could not be timed.
void settle_benchmarks(CellResult& result);

}  // namespace fleet
