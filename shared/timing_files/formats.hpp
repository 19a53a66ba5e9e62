#pragma once

#include "shared/base/json.hpp"
#include "shared/timing_files/timing_file.hpp"

// Readers of one entry of a file's "benchmarks". Each throws InputError for an entry of another shape, and leaves what
// is not a time, such as NaN, for the caller to find.

namespace fleet {

/// It takes NaN and Infinity, as Python and Google Benchmark write them, for null.
Json parse_lenient_json(std::string_view text);
/// A number, or a string that holds one. NaN for anything else.
double number_in(const Json& value);
/// Nothing for what is none of ns, us, ms and s.
std::optional<double> find_microseconds_in(const std::string& unit);

FiledBenchmark read_own_entry(const Json& entry);
FiledBenchmark read_gpucheck_entry(const Json& entry);
FiledBenchmark read_pytest_entry(const Json& entry, const Json& document);
/// A repetition. One that only sums others up has no process.
FiledBenchmark read_google_entry(const Json& entry);
/// One for each state. `path` is that of the document, beside which any sample files lie.
std::vector<FiledBenchmark> read_nvbench_entry(const Json& entry, const Json& document, const fs::path& path,
                                               const ReadFile& read);

/// A whole CSV file, of Liger-Kernel or of Triton's perf_report. The latter's benchmarks are named after `plot`.
std::vector<FiledBenchmark> read_timing_table(std::string_view text, const std::string& plot,
                                              const TableLayout& layout);

}  // namespace fleet
