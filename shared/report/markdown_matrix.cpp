#include "shared/report/markdown_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/plan/verdict.hpp"
#include "shared/report/markdown_text.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostRows = 25;
constexpr std::size_t kMostColumns = 10;

/// From the best to the worst.
enum class Gravity : std::uint8_t { unsupported, passed, harmless, incomplete, failed };

Gravity gravity_of(const CellReport* cell) {
  if (blocks(*cell)) return is_failure(cell->result.status) ? Gravity::failed : Gravity::incomplete;
  if (cell->result.status == CellStatus::unsupported) return Gravity::unsupported;
  return is_pass(cell->result.status) ? Gravity::passed : Gravity::harmless;
}

Gravity worst_of(const Cells& cells) {
  return gravity_of(std::ranges::max(cells, {}, gravity_of));
}

/// Keeps the order, and returns how many it dropped.
std::size_t keep_worst(std::vector<Cells>& groups, std::size_t most) {
  if (groups.size() <= most) return 0;
  std::vector<Cells> ranked = groups;
  std::ranges::stable_sort(ranked, std::greater(), worst_of);
  ranked.resize(most);
  return std::erase_if(groups, [&](const Cells& group) { return std::ranges::find(ranked, group) == ranked.end(); });
}

/// A sign, and words wherever it is not a plain pass.
std::string format_entry(Cells cells) {
  if (cells.empty()) return " ";
  const std::size_t all = cells.size();
  const CellReport& worst = *std::ranges::max(cells, {}, gravity_of);
  const Gravity gravity = gravity_of(&worst);
  if (gravity == Gravity::unsupported) return "n/a";
  if (gravity == Gravity::passed) return "\u2705";
  std::erase_if(cells, [&](const CellReport* cell) { return gravity_of(cell) != gravity; });
  Strings dtypes;
  for (const CellReport* cell : cells) dtypes.push_back(name_of(cell->dtype));
  const std::string which = cells.size() > 2 ? fmt::format(" in {} dtypes", cells.size()) : " in " + join(dtypes);
  constexpr std::array kSigns{"", "", "\u2796", "\u26A0\uFE0F", "\u274C"};
  return fmt::format("{} {}{}", kSigns.at(static_cast<std::size_t>(gravity)),
                     worst.result.regressed ? "regressed" : name_of(worst.result.status),
                     cells.size() < all ? which : "");
}

}  // namespace

std::string format_markdown_matrix(const std::vector<CellReport>& cells) {
  if (cells.empty()) return {};
  const bool one_arch =
      std::ranges::all_of(cells, [&](const CellReport& cell) { return cell.arch == cells.front().arch; });
  const auto column_of = [&](const CellReport& cell) { return one_arch ? name_of(cell.dtype) : cell.arch; };
  std::vector<Cells> columns = group_by(cells, column_of);
  std::vector<Cells> rows = group_by(cells, [](const CellReport& cell) { return cell.op; });
  const std::size_t more_columns = keep_worst(columns, kMostColumns);
  const std::size_t passing_rows =
      rows.size() <= kMostRows ? 0
                               : std::erase_if(rows, [](const Cells& row) { return worst_of(row) == Gravity::passed; });
  const std::size_t more_rows = keep_worst(rows, kMostRows);

  std::string table = one_arch ? "| on " + code_span(cells.front().arch, 40) + " |" : "| |";
  std::string rule = "|---|";
  for (const Cells& column : columns) {
    table += fmt::format(" {}{} |", code_span(column_of(*column.front()), 40),
                         column.front()->optional ? " (optional)" : "");
    rule += "---|";
  }
  table += '\n' + rule + '\n';
  for (const Cells& row : rows) {
    table += "| " + code_span(row.front()->op, 60) + " |";
    for (const Cells& column : columns) {
      Cells entry = row;
      std::erase_if(entry, [&](const CellReport* cell) { return column_of(*cell) != column_of(*column.front()); });
      table += " " + format_entry(std::move(entry)) + " |";
    }
    table += '\n';
  }

  Strings hidden;
  if (passing_rows > 0) hidden.push_back(count_of(passing_rows, "op") + " that passed everywhere");
  if (more_rows > 0) hidden.push_back(count_of(more_rows, "more op") + " with cells that did not pass");
  if (more_columns > 0) hidden.push_back(count_of(more_columns, "more column"));
  return (rows.empty() ? "" : table + '\n') + (hidden.empty() ? "" : "Not shown: " + join(hidden) + ".\n\n");
}

}  // namespace fleet
