#include "cli/report/suites.hpp"

#include <fmt/core.h>

#include "shared/report/wording.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostTestsListed = 10;

std::string format_names(const std::string& heading, const Strings& names, std::size_t count, const Painter& paint) {
  if (count == 0) return {};
  std::string text = paint({heading, Tone::doubtful}) + '\n';
  const std::size_t shown = std::min(names.size(), kMostTestsListed);
  for (std::size_t i = 0; i < shown; ++i) text += "  " + paint(abridged(names[i], 200)) + '\n';
  return text + (shown < count ? fmt::format("  and {} more\n\n", count - shown) : "\n");
}

}  // namespace

std::string format_quarantined(const RunReport& run, const Painter& paint) {
  const std::vector<TestInCells> found = find_quarantined_tests(run);
  std::string text;
  for (std::size_t i = 0; i < std::min(found.size(), kMostTestsListed); ++i) {
    const TestResult& test = *found[i].test;
    const Cells& cells = found[i].cells;
    const std::string age = name_age(test);
    text += paint({(is_red(test) ? "failed" : name_of(test.status)) + " in quarantine", Tone::doubtful}) + ": " +
            paint({test.name, Tone::strong}) + paint(" in " + title_of(cells) + (age.empty() ? "" : " (" + age + ")"));
    Strings lines{describe(test.quarantine.value_or(TestQuarantine{}))};
    if (is_red(test)) {
      std::ranges::copy(explain_test(test), std::back_inserter(lines));
      lines.push_back("$ " + command_to_run_alone(run, *cells.front(), test));
    }
    for (const auto& line : lines) text += "\n  " + paint(line);
    text += "\n\n";
  }
  if (found.size() > kMostTestsListed)
    text += fmt::format("and {} more in quarantine; --json lists every test\n\n", found.size() - kMostTestsListed);
  return text;
}

std::string format_untested(const RunReport& run, const Painter& paint) {
  if (!run.untested) return {};
  const auto& [tests, test_count, files] = *run.untested;
  return format_names(count_of(test_count, "test") + " ran on no card:", tests, test_count, paint) +
         format_names("No suite collects " + count_of(files.size(), "test file") + ":", files, files.size(), paint);
}

}  // namespace fleet
