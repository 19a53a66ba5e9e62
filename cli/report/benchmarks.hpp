#pragma once

#include "cli/report/terminal.hpp"
#include "shared/report/wording.hpp"

namespace fleet {

/// "1 slower, 11 same"
std::string tally(const std::vector<BenchmarkResult>& benchmarks);
/// A table of times and one of changes, then what is to be said of each; empty if there is no benchmark. A long list
/// leaves out what stayed the same.
std::string format_benchmarks(const std::vector<BenchmarkResult>& benchmarks, const Painter& paint);
/// Those of all cells, each named after its cell too.
std::vector<BenchmarkResult> benchmarks_in(const std::vector<CellReport>& cells);

}  // namespace fleet
