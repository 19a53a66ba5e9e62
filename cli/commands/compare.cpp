#include <fmt/core.h>
#include <unistd.h>

#include <set>

#include "cli/commands/outcome.hpp"
#include "cli/report/benchmarks.hpp"
#include "shared/base/json.hpp"
#include "shared/config/benchmark.hpp"
#include "shared/timing_files/offline.hpp"

namespace fleet {
namespace {

bool has_extension(const fs::path& file, std::string_view extension) {
  return lower(file.extension().string()) == extension;
}

/// A folder stands for its .json and .csv files. Some tools write the same times as both.
std::set<fs::path> files_in(const fs::path& path) {
  if (!fs::exists(path)) throw InputError(fmt::format("'{}' does not exist", path.string()));
  if (!fs::is_directory(path)) return {path};
  std::set<fs::path> files;
  for (const auto& entry : fs::directory_iterator(path)) {
    const fs::path& file = entry.path();
    const bool is_table = has_extension(file, ".csv") && !fs::exists(fs::path(file).replace_extension(".json"));
    if ((is_table || has_extension(file, ".json")) && !file.filename().string().starts_with('.')) files.insert(file);
  }
  if (files.empty()) throw InputError(fmt::format("the folder '{}' holds no .json or .csv file", path.string()));
  return files;
}

std::vector<FiledBenchmark> read_side(const Strings& paths, const TableLayout& layout) {
  std::vector<FiledBenchmark> benchmarks;
  std::set<fs::path> seen;
  for (const auto& path : paths) {
    for (const fs::path& file : files_in(path)) {
      if (fs::is_regular_file(file) && !seen.insert(fs::canonical(file)).second)
        throw InputError(fmt::format("'{}' is given twice, and would count as two processes", file.string()));
      std::ranges::move(read_timing_file(file, layout), std::back_inserter(benchmarks));
    }
  }
  return benchmarks;
}

/// With one plot on each side, the two are meant to be compared, whatever their files are called.
void match_lone_plots(std::vector<FiledBenchmark>& base, const std::vector<FiledBenchmark>& head) {
  const auto is_one_plot = [](const std::vector<FiledBenchmark>& side) {
    return !side.empty() && std::ranges::count(side, side.front().plot, &FiledBenchmark::plot) == std::ssize(side);
  };
  if (!is_one_plot(base) || !is_one_plot(head)) return;
  for (FiledBenchmark& each : base) each.name.replace(0, each.plot.size(), head.front().plot);
}

}  // namespace

int compare_files(const CompareArgs& args, const Console& console) {
  if (args.base_files.empty() || args.head_files.empty())
    throw InputError("compare needs BASE and HEAD, or --base FILE... and --head FILE...");
  if (args.min_effect) require_min_effect("--min-effect", *args.min_effect);
  std::vector<FiledBenchmark> base = read_side(args.base_files, {args.unit, args.sizes});
  const std::vector<FiledBenchmark> head = read_side(args.head_files, {args.unit, args.sizes});
  match_lone_plots(base, head);
  const OfflineReport report = compare_offline(base, head, args.min_effect);
  if (report.carried_along > 0)
    warn(fmt::format("left out {} that the head did not time again", count_of(report.carried_along, "benchmark")));
  const Painter paint = Painter::for_descriptor(STDOUT_FILENO);
  answer(console, {{"status", report.status}, {"reason", report.reason}, {"benchmarks", report.benchmarks}},
         fmt::format("{}{}: {}\n", format_benchmarks(report.benchmarks, paint),
                     paint({"Comparison " + name_of(report.status), tone_of(report.status)}),
                     report.status == RunStatus::incomplete ? report.reason : tally(report.benchmarks)));
  return exit_code_of(report.status);
}

}  // namespace fleet
