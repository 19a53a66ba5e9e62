#pragma once

#include "agent/stages/timing/measurement.hpp"

namespace fleet {

/// Memory ran out while both sides were on the device, which is the fault of neither.
struct Crowded : std::exception {};

/// What one process has timed of one benchmark.
struct ProcessTimes {
  /// What it was asked for, and the timer that it used.
  message::Method asked;
  Timer timer = Timer::host;
  Values samples;
  Timing end;
  CardState card;
};

/// One side's process for one round. A fault of the head throws BenchmarkFault, and one of the base ends the
/// comparison.
class TimedProcess {
 public:
  /// `base` is null for the head.
  TimedProcess(const Cell& cell, const Code* base, std::vector<Measurement*> wanted, bool has_company);

  bool is_base() const { return casting_.stand_in != nullptr; }
  void begin_rehearsal();
  /// Whether the op has tried kernels out.
  bool await_rehearsal();
  // These do nothing for a measurement that it does not want. The first two may make its method coarser.
  void begin(Measurement& measurement);
  void take_turn(Measurement& measurement, message::TakeTurn turn);
  std::optional<ProcessTimes> end(Measurement& measurement, bool probes_streams);
  void dismiss() { op_.dismiss(); }

 private:
  void attend(Measurement& measurement, const std::function<void()>& work);
  bool accepts(Measurement& measurement, bool probes_streams);
  Outcome outcome_of(const RunnerFault& fault) const;
  void reject(Measurement& measurement, Outcome outcome) const;

  const Cell& cell_;
  Casting casting_;
  std::vector<Measurement*> wanted_;
  bool has_company_;
  Callee op_;
  ProcessTimes times_;
};

}  // namespace fleet
