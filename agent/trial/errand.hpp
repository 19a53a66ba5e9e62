#pragma once

#include "agent/trial/cell.hpp"
#include "shared/cases/variations.hpp"

namespace fleet {

/// A sanitizer or a profiler, under which the op's runner is started.
struct Tool {
  Strings command;
  /// The Python that a Python op's runner then is.
  std::string python;
  /// Whether a native kernel's outputs may be filled before it runs.
  bool poisons = true;
};

/// What a trial is run for.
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
  /// To judge a benchmark's calls, whose shapes are promised and which give no gradients.
  timing,
};

/// Who plays the op, and in which processes.
struct Casting {
  /// Only castings with the same value here share runners.
  std::string company;
  /// Called in place of the op. The cases, the reference and the tolerance stay the cell's own.
  const Code* stand_in = nullptr;
  const Tool* tool = nullptr;

  static Casting of_stand_in(const Code& code) { return {"stand-in", &code}; }
};

/// Which of a cell's cases a trial runs, and what for.
struct Errand {
  Purpose purpose = Purpose::verdict;
  /// In place of all others.
  std::optional<Case> only_case;
  /// The ids of cases to run first.
  Strings earlier_failures;
  /// The cases before this one are left out.
  std::size_t first_case = 0;
  /// Its failures are compared with another version's, so each of them counts.
  bool is_compared = false;
  /// The config says so, and its first wrong result then settles it.
  bool is_expected_to_fail = false;
  Casting casting;
};

}  // namespace fleet
