#pragma once

#include <algorithm>
#include <limits>

#include "agent/cell/slot_gate.hpp"
#include "agent/runner/runner_pool.hpp"
#include "shared/cases/shrink.hpp"
#include "shared/cases/variations.hpp"
#include "shared/kernels/build.hpp"
#include "shared/perf/roofline.hpp"

namespace fleet {

/// What the cells on one device share.
struct DeviceShare {
  explicit DeviceShare(int slot_count) : slots(slot_count) {}

  /// Held while an op executes.
  SlotGate slots;
  /// Held, before any slot, for as long as a cell has runners on the device. A benchmark holds all of it.
  SlotGate presence{std::numeric_limits<int>::max()};
  /// By environment and dtype. Only who holds all of `presence` may touch them.
  std::map<std::pair<std::string, DType>, Peaks> peaks;
};

/// An op in one snapshot.
struct Code {
  const OpSpec& op;
  const RunSettings& settings;
  std::shared_ptr<const Workspace> workspace;
  /// Null unless the op is a native kernel.
  std::shared_ptr<const BuiltKernel> kernel;
};

/// A sanitizer or a profiler, under which the op's runner is started.
struct Tool {
  Strings command;
  /// The Python that a Python op's runner then is.
  std::string python;
  /// Whether a native kernel's outputs may be filled before it runs.
  bool poisons = true;
};

/// What a job's trials are run for.
enum class Purpose : std::uint8_t {
  verdict,
  /// To compare errors with the base's, which takes the whole of each allowance.
  accuracy,
  /// To show a failure again: its case is called many times, and its tensors are kept.
  reproduction,
  /// To make the calls that come before the only case.
  lead_in,
  /// To learn whether the op turns the only case down.
  survey,
};

/// One attempt at a cell, with all that running it takes.
struct Job {
  const Shard& shard;
  const OpSpec& op;
  DType dtype;
  const Device& device;
  std::shared_ptr<const Workspace> workspace;
  RunnerPool& runners;
  DeviceShare& share;
  CellLog& log;
  std::stop_token stop;
  /// Only jobs with the same value here share runners.
  std::string company;
  /// Called in place of the op. The cases, the reference and the tolerance stay the job's own.
  const Code* stand_in = nullptr;
  std::shared_ptr<const BuiltKernel> kernel;
  const Tool* tool = nullptr;
  /// The cases before this one are left out.
  std::size_t first_case = 0;
  /// The ids of cases to run first.
  Strings earlier_failures;
  /// In place of all others.
  std::optional<Case> only_case;
  Purpose purpose = Purpose::verdict;
  /// Its failures are compared with another version's, so each of them counts.
  bool is_compared = false;
  /// The config says so, and its first wrong result then settles it.
  bool is_expected_to_fail = false;

  Job with_stand_in(const Code& code) const {
    Job changed = *this;
    changed.company = "stand-in";
    changed.stand_in = &code;
    return changed;
  }

  Agenda agenda() const {
    if (purpose != Purpose::lead_in)
      return only_case ? Agenda{{*only_case}, 1} : make_agenda(op, dtype, earlier_failures);
    Agenda before = make_agenda(op, dtype);
    before.cases.erase(std::ranges::find_if(before.cases, [&](const Case& each) { return each == only_case; }),
                       before.cases.end());
    before.required = std::min(before.required, before.cases.size());
    return before;
  }
};

/// A fault that ended a trial at one of its cases.
struct Interruption {
  std::size_t at_case = 0;
  std::string reason;
};

struct Outcome {
  CellResult result;
  bool machine_fault = false;
  std::vector<Recording> recordings;
  std::optional<Interruption> interruption;
  /// The cases that ran, in their order.
  std::vector<TriedCase> tried_cases;
  /// The tensors of a case that is reproduced, as .npy files by name.
  Variables files;
  /// Above 0, the result only lists a suite's tests.
  int most_parts = 0;
};

}  // namespace fleet
