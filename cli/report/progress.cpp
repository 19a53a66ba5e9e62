#include "cli/report/progress.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/report/summary.hpp"

namespace fleet {
namespace {

constexpr std::size_t kBarWidth = 24;
constexpr std::size_t kPanelLines = 6;
/// Cells always wait a little; it is worth a line only once nothing else has happened for a while.
constexpr Seconds kQuiet{2};

std::string describe_reuse(const CellResult& result) {
  return result.reused_from ? fmt::format(", reused from run {}", *result.reused_from) : "";
}

}  // namespace

Progress::Progress(int fd) : fd_(fd), live_(is_terminal(fd)), paint_(Painter::for_descriptor(fd)) {}

Progress::~Progress() {
  try {
    emit(fd_, erase_panel());
  } catch (const std::system_error&) {
    return;  // The report that follows meets the same error, and tells of it.
  }
}

void Progress::show(const RunReport& run) {
  std::string text = erase_panel() + news(run);
  if (live_) {
    const Strings lines = panel(run);
    // With wrapping off a long line is cut, so the count of lines to erase stays true.
    text += "\033[?7l" + join(lines, "\n") + "\n\033[?7h";
    panel_lines_ = lines.size();
  }
  emit(fd_, text);
}

std::string Progress::news(const RunReport& run) {
  std::string text;
  for (const CellReport& cell : run.cells) {
    const CellResult& result = cell.result;
    if (!is_final(result.status) || !told_.insert(cell.id).second) continue;
    last_news_ = Clock::now();
    if (live_ && !is_failure(result.status) && result.status != CellStatus::error) continue;
    const std::string detail = is_pass(result.status)
                                   ? count_of(static_cast<std::size_t>(result.cases), "case") + describe_reuse(result)
                                   : join(split(result.reason, '\n'), " ");
    text += paint_({fmt::format("{:<11}", name_of(result.status)), tone_of(result.status)}) +
            paint_(fmt::format(" {}: {}\n", title_of(cell), detail));
  }
  const auto has_failed = [](const CellReport& cell) { return is_failure(cell.result.status); };
  if (!run.first_failure.empty() && !std::exchange(has_told_failure_, true) &&
      std::ranges::none_of(run.cells, has_failed))
    text += paint_({"failing    ", tone_of(CellStatus::failed)}) + paint_(" " + run.first_failure) + '\n';
  for (const WaitingCells& waiting : run.waiting) {
    if (live_ || since(last_news_) < kQuiet || contains(told_waits_, waiting.reason)) continue;
    told_waits_.push_back(waiting.reason);
    text += paint_(describe(waiting)) + '\n';
  }
  return text;
}

Strings Progress::panel(const RunReport& run) const {
  const std::size_t filled = kBarWidth * told_.size() / std::max<std::size_t>(run.cells.size(), 1);
  Strings lines{fmt::format("[{}{}] {}/{}  {}  {:.0f} s", std::string(filled, '#'),
                            std::string(kBarWidth - filled, '.'), told_.size(), run.cells.size(), tally(run.cells),
                            run.seconds)};
  for (const CellReport& cell : run.cells) {
    if (cell.result.status != CellStatus::running || !cell.ran_on || lines.size() == kPanelLines) continue;
    lines.push_back(
        paint_({fmt::format("  {} on {} {}", title_of(cell), cell.ran_on->agent, cell.ran_on->device), Tone::faint}));
  }
  for (const WaitingCells& waiting : run.waiting) {
    if (lines.size() < 2 * kPanelLines)
      lines.push_back(paint_({"  " + join(split(describe(waiting), '\n'), " "), Tone::faint}));
  }
  return lines;
}

std::string Progress::erase_panel() {
  const std::size_t lines = std::exchange(panel_lines_, 0);
  return lines > 0 ? fmt::format("\r\033[{}A\033[J", lines) : "";
}

}  // namespace fleet
