#include "cli/report/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/report/benchmarks.hpp"
#include "cli/report/grades.hpp"
#include "cli/report/kernels.hpp"
#include "cli/report/suites.hpp"
#include "cli/report/tasks.hpp"
#include "shared/report/savings.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLongMatrix = 50;
constexpr std::size_t kMostCauses = 30;

std::string format_notes(const std::vector<CellReport>& cells, const Painter& paint) {
  std::map<std::string, Cells> noted;
  for (const CellReport& cell : cells) {
    for (const auto& note : cell.result.notes) noted[note].push_back(&cell);
  }
  std::string text;
  for (const auto& [note, group] : noted)
    text += paint({fmt::format("note: {}: {}", title_of(group), note), Tone::faint}) + '\n';
  return text.empty() ? text : text + '\n';
}

std::string name_base(const std::optional<BaseChoice>& base) {
  if (!base) return {};
  if (!base->baseline.empty()) return fmt::format(" against baseline '{}'", base->baseline);
  return " against " + short_commit(base->commit.empty() ? base->snapshot : base->commit);
}

}  // namespace

std::string describe(const WaitingCells& waiting) {
  return fmt::format("{} waiting: {}", count_of(static_cast<std::size_t>(waiting.cells), "cell"), waiting.reason);
}

Styled style_status(const CellResult& result) {
  return {name_of(result.status) + (result.simulated ? " (simulated)" : "") + (result.reused_from ? " (reused)" : ""),
          tone_of(result.status)};
}

std::string format_matrix(const std::vector<CellReport>& cells, const Painter& paint) {
  if (cells.empty()) return {};
  const bool one_arch =
      std::ranges::all_of(cells, [&](const CellReport& cell) { return cell.arch == cells.front().arch; });
  const auto column_of = [&](const CellReport& cell) {
    return one_arch ? name_of(cell.dtype) : cell.arch + (cell.optional ? " (optional)" : "");
  };
  Strings columns;
  for (const CellReport& cell : cells) append_unique(columns, column_of(cell));

  std::vector<TableRow> table{one_arch ? TableRow{{"on " + cells.front().arch, Tone::strong}} : TableRow{"", ""}};
  for (const auto& column : columns) table.front().emplace_back(column, Tone::strong);
  const auto rows =
      group_by(cells, [&](const CellReport& cell) { return std::pair(cell.op, one_arch ? DType{} : cell.dtype); });
  std::size_t left_out = 0;
  for (const Cells& row : rows) {
    if (rows.size() > kLongMatrix &&
        std::ranges::all_of(row, [](const CellReport* cell) { return is_pass(cell->result.status); })) {
      ++left_out;
      continue;
    }
    TableRow& line = table.emplace_back(TableRow{row.front()->op});
    if (!one_arch) line.emplace_back(name_of(row.front()->dtype));
    for (const auto& column : columns) {
      const auto cell = std::ranges::find_if(row, [&](const CellReport* each) { return column_of(*each) == column; });
      line.push_back(cell == row.end() ? Styled("-", Tone::faint) : style_status((*cell)->result));
    }
  }
  return paint.table(table) +
         (left_out > 0 ? fmt::format("and {} in which every cell passed\n", count_of(left_out, "row")) : "");
}

std::string format_causes(const std::vector<CellReport>& cells, const Painter& paint, const RunReport* run) {
  auto causes = group_by(cells, [&](const CellReport& cell) {
    return std::pair(cell.result.status,
                     explain_result(cell.result, run != nullptr ? explain_age(*run, cell) : Strings{}));
  });
  std::erase_if(causes, [](const Cells& group) {
    return is_pass(group.front()->result.status) || !is_final(group.front()->result.status);
  });
  std::ranges::stable_partition(causes, [](const Cells& group) { return is_failure(group.front()->result.status); });
  std::string text;
  for (std::size_t i = 0; i < std::min(causes.size(), kMostCauses); ++i) {
    const CellReport& first = *causes[i].front();
    text += paint({name_of(first.result.status), tone_of(first.result.status)}) + ": " +
            paint({title_of(causes[i]), Tone::strong});
    if (first.ran_on && causes[i].size() == 1)
      text += paint({fmt::format(" ({} on {})", first.ran_on->product, first.ran_on->agent), Tone::faint});
    for (const auto& line : run != nullptr ? explain_cell(*run, first) : explain_result(first.result))
      text += "\n  " + paint(line);
    text += "\n\n";
  }
  if (causes.size() > kMostCauses)
    text += fmt::format("and {} more; --json lists every cell\n\n", causes.size() - kMostCauses);
  return text;
}

std::string format_run(const RunReport& run, const Painter& paint) {
  const std::vector<BenchmarkResult> benchmarks = benchmarks_in(run.cells);
  std::string text = format_causes(run.cells, paint, &run) + format_quarantined(run, paint) +
                     format_untested(run, paint) + format_notes(run.cells, paint) + format_resources(run.cells, paint) +
                     format_benchmarks(benchmarks, paint) +
                     (is_of_tasks(run) ? format_tasks(run, paint) : format_matrix(run.cells, paint)) + '\n';
  text += format_grade(run, paint);
  if (!benchmarks.empty()) text += paint(fmt::format("Benchmarks{}: {}\n", name_base(run.base), tally(benchmarks)));
  for (const WaitingCells& waiting : run.waiting) text += paint(describe(waiting)) + '\n';
  if (const std::string reuse = describe_reuse(run, [](std::int64_t id) { return std::to_string(id); }); !reuse.empty())
    text += paint(reuse) + '\n';
  if (run.gpu_seconds.total() > 0) text += paint(describe(run.gpu_seconds)) + '\n';
  std::size_t cases = 0;
  for (const CellReport& cell : run.cells) cases += static_cast<std::size_t>(cell.result.cases);
  text += paint({fmt::format("Run {} {}", run.id, name_of(run.status)), tone_of(run.status)});
  text += paint(fmt::format(": {}; {} in {:.1f} s\n", tally(run.cells), count_of(cases, "case"), run.seconds));
  if (run.status == RunStatus::incomplete) text += paint("It is incomplete because of this: " + run.reason) + '\n';
  return text;
}

}  // namespace fleet
