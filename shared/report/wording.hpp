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
/// The failing case, the worst element, both values, the tolerance and any traceback, as lines.
Strings explain_result(const CellResult& result);
/// Why it failed or was skipped, and the end of its trace.
Strings explain_test(const TestResult& test);
/// Its verdict; or "new", "changed" or "broken"; or without a base, "timed".
std::string name_outcome(const BenchmarkResult& benchmark);
std::string short_commit(const std::string& commit);
/// A shell command, for the top of the repository, that runs one cell again.
std::string command_to_reproduce(const RunReport& run, const CellReport& cell);

}  // namespace fleet
