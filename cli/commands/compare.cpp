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

/// A folder stands for the .json files in it.
std::set<fs::path> files_in(const fs::path& path) {
  if (!fs::exists(path)) throw InputError(fmt::format("'{}' does not exist", path.string()));
  if (!fs::is_directory(path)) return {path};
  std::set<fs::path> files;
  for (const auto& entry : fs::directory_iterator(path)) {
    const fs::path& file = entry.path();
    if (lower(file.extension().string()) == ".json" && !file.filename().string().starts_with('.')) files.insert(file);
  }
  if (files.empty()) throw InputError(fmt::format("the folder '{}' holds no .json file", path.string()));
  return files;
}

std::vector<FiledBenchmark> read_side(const Strings& paths) {
  std::vector<FiledBenchmark> benchmarks;
  std::set<fs::path> seen;
  for (const auto& path : paths) {
    for (const fs::path& file : files_in(path)) {
      if (fs::is_regular_file(file) && !seen.insert(fs::canonical(file)).second)
        throw InputError(fmt::format("'{}' is given twice, and would count as two processes", file.string()));
      std::ranges::move(read_timing_file(file), std::back_inserter(benchmarks));
    }
  }
  return benchmarks;
}

}  // namespace

int compare_files(const CompareArgs& args, const Console& console) {
  if (args.base_files.empty() || args.head_files.empty())
    throw InputError("compare needs BASE and HEAD, or --base FILE... and --head FILE...");
  if (args.min_effect) require_min_effect("--min-effect", *args.min_effect);
  const std::vector<FiledBenchmark> base = read_side(args.base_files);
  const OfflineReport report = compare_offline(base, read_side(args.head_files), args.min_effect);
  const Painter paint = Painter::for_descriptor(STDOUT_FILENO);
  answer(console, {{"status", report.status}, {"reason", report.reason}, {"benchmarks", report.benchmarks}},
         fmt::format("{}{}: {}\n", format_benchmarks(report.benchmarks, paint),
                     paint({"Comparison " + name_of(report.status), tone_of(report.status)}),
                     report.status == RunStatus::incomplete ? report.reason : tally(report.benchmarks)));
  return exit_code_of(report.status);
}

}  // namespace fleet
