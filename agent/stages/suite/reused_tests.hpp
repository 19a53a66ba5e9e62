#pragma once

#include "agent/stages/reuse/reuse.hpp"
#include "agent/stages/suite/examination.hpp"

namespace fleet {

/// Reuse for a suite. Only pytest can be followed, and any other is one unit that rests on everything.
class ReusedTests {
 public:
  ReusedTests(const Shard& shard, const CellAssignment& cell, BuiltSuite& built, const Workshop& workshop);

  /// The cell's result, if nothing has to run, not even pytest's collection. Otherwise, it tells the suite what it may
  /// leave out.
  std::optional<CellResult> begin();
  /// The results of the tests that a sitting has left out. From here on, nothing is.
  std::vector<TestResult> take(const Sitting& sitting);
  /// If a test among `ran` has begun to leave something in memory, or a file that the earlier runs used, the reused
  /// tests after it run too. Returns the results of those that failed.
  std::vector<TestResult> check_leftovers(const std::vector<TestResult>& ran, Examination& examination);
  /// A test among `ran` that had failed may pass only since the files before it are reused, so it runs after them
  /// again. Returns the results of those that failed.
  std::vector<TestResult> check_cures(const std::vector<TestResult>& ran, Examination& examination);
  /// Whether some of that file's tests may have to run.
  bool may_run(const std::string& file) const { return !files_.contains(file); }

  /// Of an attempt that has run these tests, and has ended so.
  std::optional<Footprint> record(const std::vector<TestResult>& tests, const CellResult& result) const;
  void audit(const std::vector<TestResult>& tests, CellResult& result);

 private:
  std::string unit_of(const TestResult& test) const;
  void gather();
  bool is_new_and_used(const std::string& leftover);
  std::set<std::string> find_company_of_cured(const std::vector<TestResult>& ran);
  bool is_new(const StateChange& change);
  std::optional<CellResult> find_untouched();

  BuiltSuite& built_;
  Reuse reuse_;
  bool is_followed_;
  /// By name, those that need not run.
  std::map<std::string, TestResult> tests_;
  std::set<std::string> files_;
};

}  // namespace fleet
