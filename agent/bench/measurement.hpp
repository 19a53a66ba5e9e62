#pragma once

#include "agent/bench/timed_case.hpp"

namespace fleet {

/// One benchmark, from its inputs to its result.
struct Measurement {
  TimedCase timed;
  BenchmarkResult result;
  Recording head;
  Recording base;
  /// No more processes are wanted.
  bool done = false;

  bool is_compared() const { return result.base_state == BaseState::compared; }
  /// From here on, only the head is timed.
  void give_up_on_base(BaseState state, std::string reason) {
    result.base_state = state;
    result.verdict = SpeedVerdict::inconclusive;
    result.reason = std::move(reason);
    base.processes.clear();
  }
};

/// Ends a cell's benchmarks, since what was to be timed is wrong or cannot be judged.
class BenchmarkFault : public std::runtime_error {
 public:
  BenchmarkFault(const Benchmark& benchmark, Outcome outcome)
      : std::runtime_error("benchmark " + benchmark.name + ": " + outcome.result.reason),
        outcome_(std::make_shared<Outcome>(std::move(outcome))) {}

  const Outcome& outcome() const { return *outcome_; }

 private:
  std::shared_ptr<const Outcome> outcome_;
};

}  // namespace fleet
