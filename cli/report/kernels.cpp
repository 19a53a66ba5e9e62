#include "cli/report/kernels.hpp"

#include <algorithm>

#include "shared/report/wording.hpp"

namespace fleet {
namespace {

constexpr std::ptrdiff_t kLongTable = 100;

std::string show(std::optional<std::int64_t> count) {
  return count ? std::to_string(*count) : "unknown";
}

}  // namespace

std::string format_resources(const std::vector<CellReport>& cells, const Painter& paint) {
  const bool is_long =
      std::ranges::count_if(cells, [](const CellReport& cell) { return cell.result.kernel.has_value(); }) > kLongTable;
  std::vector<TableRow> rows(1);
  for (const char* heading : {"kernel", "status", "registers", "spills", "local", "shared"})
    rows.front().emplace_back(heading, Tone::strong);
  for (const CellReport& cell : cells) {
    const std::optional<KernelReport>& kernel = cell.result.kernel;
    if (!kernel || (is_long && kernel->change.empty() && is_pass(cell.result.status))) continue;
    const Resources& counts = kernel->resources;
    rows.push_back({title_of(cell),
                    {name_of(cell.result.status), tone_of(cell.result.status)},
                    show(counts.registers),
                    show(counts.spills),
                    show(counts.local_memory),
                    show(counts.shared_memory),
                    {kernel->change, Tone::doubtful}});
  }
  return rows.size() > 1 ? paint.table(rows) + '\n' : "";
}

}  // namespace fleet
