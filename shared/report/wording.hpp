#pragma once

#include <map>

#include "shared/protocol/runs.hpp"

// How every kind of report speaks of cells, in plain text.

namespace fleet {

using Cells = std::vector<const CellReport*>;

/// Groups in the order of their first cells.
template <typename Key>
std::vector<Cells> group_by(const std::vector<CellReport>& cells, Key key_of) {
  std::map<decltype(key_of(cells.front())), std::size_t> places;
  std::vector<Cells> groups;
  for (const CellReport& cell : cells) {
    const auto [place, is_new] = places.emplace(key_of(cell), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&cell);
  }
  return groups;
}

/// "softmax float16 sm_90"
std::string title_of(const CellReport& cell);
/// "softmax float16,bfloat16 sm_90" where the cells are every such combination, and otherwise a list.
std::string title_of(const Cells& cells);
/// "34 passed, 2 failed"
std::string tally(const std::vector<CellReport>& cells);
/// "red on main since 3f2a (run 7); it last passed at 9c1b"
std::string describe(const RedSince& since);
/// Whether its failure is new, and since when it is red, as lines. None where that is not known.
Strings explain_age(const RunReport& run, const CellReport& cell);
/// The failing case, the worst element, both values, the tolerance and any traceback, as lines. `age` follows the
/// reason.
Strings explain_result(const CellResult& result, const Strings& age = {});
/// The same, with its age, what each failed test printed and the command that runs it alone.
Strings explain_cell(const RunReport& run, const CellReport& cell);

/// It failed, whether or not a quarantine spares it.
bool is_red(const TestResult& test);
/// The first line of its message.
std::string headline_of(const TestResult& test);
/// "new" or "old"; empty if that is not known, or it did not fail.
std::string name_age(const TestResult& test);
/// "quarantined by ana until 2027-01-15: races on sm_80"
std::string describe(const TestQuarantine& quarantine);
/// Those that failed, the new ones first.
std::vector<const TestResult*> failed_tests_of(const CellResult& result);
/// Why it failed or was skipped, the end of its trace, and the end of what it printed.
Strings explain_test(const TestResult& test);

/// A test, as the first of the cells in which it came to the same has it.
struct TestInCells {
  const TestResult* test = nullptr;
  Cells cells;
};
/// The tests that ran under a quarantine, those that failed first.
std::vector<TestInCells> find_quarantined_tests(const RunReport& run);

/// Its verdict; or "new", "changed" or "broken"; or without a base, "timed".
std::string name_outcome(const BenchmarkResult& benchmark);
std::string short_commit(const std::string& commit);
/// A shell command, for the top of the repository, that runs one cell again.
std::string command_to_reproduce(const RunReport& run, const CellReport& cell);
/// The same for one test of a suite.
std::string command_to_run_alone(const RunReport& run, const CellReport& cell, const TestResult& test);

}  // namespace fleet
