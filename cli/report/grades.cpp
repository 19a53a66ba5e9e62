#include "cli/report/grades.hpp"

#include <fmt/core.h>

#include "shared/report/grades.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostRemarkNames = 10;

Tone tone_for(const SpoilTally& tally) {
  if (tally.missed == 0) return tally.noticed > 0 ? Tone::good : Tone::faint;
  return tally.noticed > 0 ? Tone::doubtful : Tone::bad;
}

std::string tabulate_spoils(const Grade& grade, const Painter& paint) {
  std::vector<TableRow> table{{{"kernel", Tone::strong}, {"tests", Tone::strong}}};
  for (const KernelGrade& kernel : grade.kernels) {
    if (kernel.tests == 0) continue;
    TableRow row{kernel.name, std::to_string(kernel.tests)};
    for (const SpoilTally& tally : kernel.spoils) {
      if (table.size() == 1) table.front().emplace_back(heading_of(tally.spoil), Tone::strong);
      row.emplace_back(describe(tally), tone_for(tally));
    }
    table.push_back(std::move(row));
  }
  if (table.size() == 1) return {};
  return paint.table(table) +
         paint({"Tests that noticed, of those tried. +: not all were tried, ?: none was, -: it does not apply",
                Tone::faint}) +
         "\n\n";
}

}  // namespace

std::string format_grade(const RunReport& run, const Painter& paint) {
  const std::optional<Grade> grade = grade_of(run);
  if (!grade) return {};
  std::string text;
  for (const auto& [title, names] : remarks_on(*grade)) {
    text += paint({fmt::format("{} ({})", title, names.size()), Tone::strong}) + '\n';
    for (std::size_t i = 0; i < std::min(names.size(), kMostRemarkNames); ++i) text += "  " + paint(names[i]) + '\n';
    if (names.size() > kMostRemarkNames)
      text += fmt::format("  and {} more; --json lists all\n", names.size() - kMostRemarkNames);
    text += '\n';
  }
  return text + tabulate_spoils(*grade, paint) + paint(summarise(*grade)) + "\n\n";
}

}  // namespace fleet
