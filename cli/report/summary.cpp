#include "cli/report/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/report/benchmarks.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLongMatrix = 50;
constexpr std::size_t kMostCauses = 30;
constexpr std::ptrdiff_t kTraceLines = 20;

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

/// "softmax float16,bfloat16 sm_90" where the cells are every such combination, and otherwise a list.
std::string title_of(const Cells& cells) {
  Strings ops;
  Strings dtypes;
  Strings archs;
  Strings titles;
  for (const CellReport* cell : cells) {
    append_unique(ops, cell->op);
    append_unique(dtypes, name_of(cell->dtype));
    append_unique(archs, cell->arch);
    titles.push_back(title_of(*cell));
  }
  const bool is_product = ops.size() * dtypes.size() * archs.size() == cells.size();
  const std::string title =
      is_product ? join({join(ops, ","), join(dtypes, ","), join(archs, ",")}, " ") : join(titles, "; ");
  return title.size() <= 200 ? title : fmt::format("{} and {} more", titles.front(), cells.size() - 1);
}

std::string describe(const Mismatch& mismatch) {
  const std::string place = mismatch.index.empty() ? "" : format_shape(mismatch.index);
  return fmt::format("{}{} is {}, expected {}", mismatch.output, place, mismatch.actual, mismatch.expected);
}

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

std::string title_of(const CellReport& cell) {
  return fmt::format("{} {} {}", cell.op, name_of(cell.dtype), cell.arch);
}

std::string describe(const WaitingCells& waiting) {
  return fmt::format("{} waiting: {}", count_of(static_cast<std::size_t>(waiting.cells), "cell"), waiting.reason);
}

std::string tally(const std::vector<CellReport>& cells) {
  std::map<CellStatus, int> counts;
  for (const CellReport& cell : cells) ++counts[cell.result.status];
  Strings parts;
  for (const auto& [status, count] : counts) parts.push_back(fmt::format("{} {}", count, name_of(status)));
  return join(parts);
}

Strings explain_result(const CellResult& result) {
  Strings lines = split(result.reason, '\n');
  if (!result.failure) return lines;
  const Failure& failure = *result.failure;
  if (!failure.case_id.empty()) {
    const std::string share =
        result.failed_cases > 0 ? fmt::format(" ({} of {} run did not pass)", result.failed_cases, result.cases) : "";
    lines.push_back(fmt::format("case       {}{}", failure.case_id, share));
    lines.push_back("inputs     " + join(failure.inputs));
  }
  if (const auto& mismatch = failure.mismatch) {
    lines.push_back("worst      " + describe(*mismatch));
    lines.push_back(fmt::format("tolerance  atol {:.3g} + rtol {:.3g} * |expected|", mismatch->atol, mismatch->rtol));
  }
  const Strings trace = split(failure.trace, '\n');
  for (auto line = trace.end() - std::min(std::ssize(trace), kTraceLines); line != trace.end(); ++line)
    lines.push_back("| " + *line);
  return lines;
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
      line.push_back(cell == row.end() ? Styled("-", Tone::faint)
                                       : Styled(name_of((*cell)->result.status), tone_of((*cell)->result.status)));
    }
  }
  return paint.table(table) +
         (left_out > 0 ? fmt::format("and {} in which every cell passed\n", count_of(left_out, "row")) : "");
}

std::string format_causes(const std::vector<CellReport>& cells, const Painter& paint) {
  auto causes = group_by(
      cells, [](const CellReport& cell) { return std::pair(cell.result.status, explain_result(cell.result)); });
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
    for (const auto& line : explain_result(first.result)) text += "\n  " + paint(line);
    text += "\n\n";
  }
  if (causes.size() > kMostCauses)
    text += fmt::format("and {} more; --json lists every cell\n\n", causes.size() - kMostCauses);
  return text;
}

std::string format_run(const RunReport& run, const Painter& paint) {
  const std::vector<BenchmarkResult> benchmarks = benchmarks_in(run.cells);
  std::string text = format_causes(run.cells, paint) + format_notes(run.cells, paint) +
                     format_benchmarks(benchmarks, paint) + format_matrix(run.cells, paint) + '\n';
  if (!benchmarks.empty()) text += paint(fmt::format("Benchmarks{}: {}\n", name_base(run.base), tally(benchmarks)));
  for (const WaitingCells& waiting : run.waiting) text += paint(describe(waiting)) + '\n';
  std::size_t cases = 0;
  for (const CellReport& cell : run.cells) cases += static_cast<std::size_t>(cell.result.cases);
  text += paint({fmt::format("Run {} {}", run.id, name_of(run.status)), tone_of(run.status)});
  text += paint(fmt::format(": {}; {} in {:.1f} s\n", tally(run.cells), count_of(cases, "case"), run.seconds));
  if (run.status == RunStatus::incomplete) text += paint("It is incomplete because of this: " + run.reason) + '\n';
  return text;
}

}  // namespace fleet
