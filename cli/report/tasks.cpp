#include "cli/report/tasks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/report/summary.hpp"

namespace fleet {
namespace {

/// 0 if it has none.
double speedup_of(const CellReport& cell) {
  const auto& benchmarks = cell.result.benchmarks;
  return cell.result.status == CellStatus::passed && !benchmarks.empty() ? benchmarks.front().speedup.value_or(0) : 0;
}

}  // namespace

bool is_of_tasks(const RunReport& run) {
  return !run.source.arguments.empty() && !run.cells.empty();
}

std::map<std::string, double> fast_p(const RunReport& run) {
  const auto share = [&](auto counts) {
    return static_cast<double>(std::ranges::count_if(run.cells, counts)) / static_cast<double>(run.cells.size());
  };
  std::map<std::string, double> scores{
      {"0", share([](const CellReport& cell) { return cell.result.status == CellStatus::passed; })}};
  if (scores["0"] > 0 && std::ranges::all_of(run.cells, [](const CellReport& cell) { return speedup_of(cell) == 0; }))
    return scores;
  for (const double p : {0.5, 1.0, 1.5, 2.0})
    scores[fmt::format("{}", p)] = share([&](const CellReport& cell) { return speedup_of(cell) > p; });
  return scores;
}

std::string format_tasks(const RunReport& run, const Painter& paint) {
  std::vector<TableRow> table(1);
  for (const char* heading : {"task", "dtype", "arch", "verdict", "speed-up"})
    table.front().emplace_back(heading, Tone::strong);
  for (const CellReport& cell : run.cells) {
    const double speedup = speedup_of(cell);
    table.push_back({cell.op, name_of(cell.dtype), cell.arch, style_status(cell.result),
                     speedup > 0 ? fmt::format("{:.2f}x", speedup) : "-"});
  }
  Strings scores;
  for (const auto& [p, share] : fast_p(run)) scores.push_back(fmt::format("fast_{} = {:.2f}", p, share));
  return paint.table(table) +
         paint(fmt::format("\nfast_p of {}: {}\n", count_of(run.cells.size(), "task"), join(scores)));
}

}  // namespace fleet
