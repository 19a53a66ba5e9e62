#pragma once

#include "shared/protocol/suite.hpp"
#include "shared/spec/grade_spec.hpp"

// What a suite's tests notice when the outputs of its kernels are spoiled.

namespace fleet {

using Spoils = std::vector<Spoil>;

/// Whether a test was graded, or why not.
FLEET_ENUM(GradeState, graded, no_kernel, nothing_to_spoil, other_process, unrepeatable, out_of_time);

FLEET_ENUM(TestFlaw, launches_nothing, compares_with_itself);

/// One test with one kernel spoiled. A spoil that is in no list does not apply.
struct KernelTrials {
  std::string name;
  Spoils notices;
  Spoils misses;
  Spoils untried;
  FLEET_MEMBERS(name, notices, misses, untried);
};

struct TestGrade {
  std::string name;
  GradeState state = GradeState::out_of_time;
  /// Those of the last kernel that it launches, and those that it notices in none.
  Spoils misses;
  std::vector<TestFlaw> findings;
  std::vector<KernelTrials> kernels;
  FLEET_MEMBERS(name, state, misses, findings, kernels);
};

/// Counts tests.
struct SpoilTally {
  Spoil spoil = Spoil::zeros;
  int noticed = 0;
  int missed = 0;
  int untried = 0;
  FLEET_MEMBERS(spoil, noticed, missed, untried);
};

struct KernelGrade {
  std::string name;
  /// How many launch it.
  int tests = 0;
  /// One for each spoil, in their order.
  std::vector<SpoilTally> spoils;
  /// Those that every test was tried with, and none noticed.
  Spoils misses;
  FLEET_MEMBERS(name, tests, spoils, misses);
};

struct Grade {
  std::vector<TestGrade> tests;
  std::vector<KernelGrade> kernels;
  /// The kernels that no passing test launches. Empty unless all of those tests were watched.
  Strings unlaunched;
  /// For how many tests it is known what they launch.
  int watched = 0;
  /// What kept it from being whole.
  Strings troubles;
  double seconds = 0;
  FLEET_MEMBERS(tests, kernels, unlaunched, watched, troubles, seconds);
};

}  // namespace fleet
