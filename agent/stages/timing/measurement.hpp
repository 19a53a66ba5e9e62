#pragma once

#include "agent/stages/timing/pairing.hpp"
#include "agent/stages/timing/timed_case.hpp"

namespace fleet {

/// One benchmark of an op, from its inputs to its result.
struct Measurement : Pairing {
  TimedCase timed;
  /// The best that both sides have allowed so far.
  message::Method method;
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
