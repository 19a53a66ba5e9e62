#pragma once

#include "coordinator/store/locked_run.hpp"

namespace fleet {

/// Throws InputError for tests that cannot be stored.
void validate(const std::vector<TestResult>& tests);

/// Takes the tests out of an attempt's result, and stores them with its whole cell.
void store_tests(Transaction& transaction, const LockedRun& run, const OpenAttempt& attempt, CellResult& result);
std::vector<TestResult> load_tests(Transaction& transaction, std::int64_t cell);

/// Queues parts for the tests that `listing` has yet to run.
void split_suite(Transaction& transaction, const LockedRun& run, std::int64_t cell, const CellResult& listing,
                 int most_parts);

struct AdvancedSuites {
  /// By cell, without their tests.
  std::vector<std::pair<std::int64_t, CellResult>> results;
  bool has_queued_more = false;
};

/// Concludes the split cells whose parts have all ended, or where one has passed and is to be timed, queues that.
AdvancedSuites advance_suites(Transaction& transaction, const LockedRun& run);

}  // namespace fleet
