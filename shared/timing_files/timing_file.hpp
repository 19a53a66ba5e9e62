#pragma once

#include <functional>
#include <vector>

#include "shared/base/files.hpp"
#include "shared/perf/benchmark.hpp"

namespace fleet {

/// One benchmark, as a file tells of it.
struct FiledBenchmark {
  std::string name;
  Processes processes;
  /// How many calls the samples stand for. A sample may be the mean of many.
  double calls = 0;
  /// The file gives a mean in place of its samples.
  bool is_mean = false;
  /// Why its times cannot be used; empty if they can.
  std::string fault;
  /// The fault is that its own program chose not to run it.
  bool is_skipped = false;
  /// The card's model, where the file names it.
  std::string product;
  std::optional<double> min_effect;
  /// The file gives a rate, such as GB/s, and the samples are the times of one unit of that.
  bool is_rate = false;
  /// What it was given, where the file tells and its name may not.
  std::string parameters;
  /// How it was timed, in a file of ours.
  Strings timers;
  /// When it was measured, in a file that keeps rows from earlier runs.
  std::string stamp;
  /// The start of `name` that is only the name of its file.
  std::string plot;
};

/// What a table's headings may not tell, or tell wrongly.
struct TableLayout {
  std::string unit;
  /// How many of its first columns hold sizes.
  std::optional<std::size_t> sizes;
};

/// Gives nothing for what is no file.
using ReadFile = std::function<std::optional<std::string>(const fs::path&)>;

/// Reads each format that docs/performance.md lists. A file in any but ours is one process. Throws InputError for one
/// that is none of them. `read` gets the files of samples beside `path`.
std::vector<FiledBenchmark> parse_timing_file(std::string_view bytes, const fs::path& path, const ReadFile& read,
                                              const TableLayout& layout = {});
/// The same from the disk, with the file's name in any error.
std::vector<FiledBenchmark> read_timing_file(const fs::path& path, const TableLayout& layout);

}  // namespace fleet
