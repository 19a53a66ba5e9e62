#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "shared/base/json_fwd.hpp"
#include "shared/judge/finding.hpp"
#include "shared/judge/status.hpp"
#include "shared/perf/benchmark.hpp"
#include "shared/protocol/grade.hpp"
#include "shared/protocol/kernel.hpp"
#include "shared/protocol/suite.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

/// The first case that did not pass.
struct Failure {
  std::string case_id;
  /// "a: float16[7, 128]"
  Strings inputs;
  std::optional<Mismatch> mismatch;
  /// A traceback, or the end of a build's output.
  std::string trace;
  /// The line that the trace blames.
  std::optional<Location> location;
  /// The smallest case that was found to fail in the same way; empty if none was sought.
  std::string smallest_case;
  /// What tells the cases that fail from those that pass, such as "only when N is not a multiple of 32"; may be empty.
  std::string condition;
  /// The op gave a wrong result or crashed, which no later pass of the same code can undo.
  bool is_lasting = false;
  FLEET_MEMBERS(case_id, inputs, mismatch, trace, location, smallest_case, condition, is_lasting);
};

/// For how long a card was held, by what went on. Cells that hold it together share those seconds.
struct GpuSeconds {
  /// Starting processes, importing, and collecting tests.
  double start_up = 0;
  double compiling = 0;
  /// The card was idle while the host worked.
  double waiting = 0;
  double kernels = 0;

  double total() const { return start_up + compiling + waiting + kernels; }
  GpuSeconds& operator+=(const GpuSeconds& more);
  FLEET_MEMBERS(start_up, compiling, waiting, kernels);
};

struct CellResult {
  CellStatus status = CellStatus::queued;
  std::string reason;
  /// How many were run.
  int cases = 0;
  int failed_cases = 0;
  /// Layouts and sizes that the op had not promised, and turned down. They are not among `cases`.
  int refused_cases = 0;
  /// The largest error as a fraction of its tolerance; unset if nothing was compared or it is infinite.
  std::optional<double> worst_error;
  /// Without the time spent waiting for the device.
  double seconds = 0;
  std::optional<Failure> failure;
  /// All that is wrong, in every case and output. A report keeps only some.
  Findings findings;
  /// What a reader should know even of a pass.
  Strings notes;
  /// It failed only against the base: its results are right, but slower or less accurate.
  bool regressed = false;
  /// Unset where there is no base, or the error is too small to have grown by much.
  std::optional<AccuracyResult> accuracy;
  std::vector<BenchmarkResult> benchmarks;
  /// The part of `seconds` for which its benchmarks had the device to themselves.
  double timing_seconds = 0;
  /// It failed, and the base fails in the same way.
  bool fails_at_base = false;
  /// Why its failure does not block the run; empty if it does.
  std::string excuse;
  /// Its Triton kernels ran in the interpreter, which says nothing of any GPU.
  bool simulated = false;
  /// Set for a native kernel that compiled.
  std::optional<KernelReport> kernel;
  /// Those of a suite. The ones that ran are its `cases`.
  std::vector<TestResult> tests;
  /// Set for a suite whose tests were listed.
  std::optional<SuiteSurvey> survey;
  /// Tells apart the states of the machine's own software, or of its environment, that it was built with. May be empty.
  std::string built_with;
  /// Set for a suite that was graded.
  std::optional<Grade> grade;
  /// Unset on the CPU.
  std::optional<GpuSeconds> gpu_seconds;
  /// Nothing ran: the verdict is that of this run.
  std::optional<std::int64_t> reused_from;
  /// In a run that reuses nothing: how many of its failures a pull request would not have seen.
  int missed_by_reuse = 0;

  /// Fails a cell that passed, or adds to the reason of one that has regressed already.
  void add_regression(const std::string& what);
  FLEET_MEMBERS(status, reason, cases, failed_cases, refused_cases, worst_error, seconds, failure, findings, notes,
                regressed, accuracy, benchmarks, timing_seconds, fails_at_base, excuse, simulated, kernel, tests,
                survey, built_with, grade, gpu_seconds, reused_from, missed_by_reuse);
};
FLEET_DECLARE_JSON(CellResult);

}  // namespace fleet
