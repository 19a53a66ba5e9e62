#pragma once

#include "coordinator/store/locked_run.hpp"

namespace fleet {

/// Throws InputError for tests that cannot be stored.
void validate(const std::vector<TestResult>& tests);

/// Takes the tests out of an attempt's result, and stores them with its whole cell.
void store_tests(Transaction& transaction, const LockedRun& run, const OpenAttempt& attempt, CellResult& result);
std::vector<TestResult> load_tests(Transaction& transaction, std::int64_t cell, TestDetail detail = TestDetail::all);

/// Queues parts for the tests that `listing` has yet to run.
void split_suite(Transaction& transaction, const LockedRun& run, std::int64_t cell, const CellResult& listing,
                 int most_parts);

struct AdvancedSuites {
  struct Concluded {
    std::int64_t cell = 0;
    /// That of the cards it ran on.
    std::string arch;
    /// Without its tests.
    CellResult result;
  };
  std::vector<Concluded> results;
  bool has_queued_more = false;
};

/// Concludes the split cells whose parts have all ended, or where one has passed and its base is to be counted or it is
/// to be timed, queues that.
AdvancedSuites advance_suites(Transaction& transaction, const LockedRun& run);

}  // namespace fleet
