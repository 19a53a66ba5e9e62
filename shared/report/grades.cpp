#include "shared/report/grades.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/names.hpp"
#include "shared/report/markdown_text.hpp"
#include "shared/suites/grades.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostKernelRows = 30;
constexpr std::size_t kMostRemarkNames = 5;

template <typename Wanted>
Strings tests_where(const Grade& grade, Wanted is_wanted) {
  Strings names;
  for (const TestGrade& test : grade.tests) {
    if (is_wanted(test)) names.push_back(test.name);
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::string tabulate_spoils(const Grade& grade) {
  std::vector<KernelGrade> kernels = grade.kernels;
  std::erase_if(kernels, [](const KernelGrade& kernel) { return kernel.tests == 0; });
  if (kernels.empty()) return {};
  std::ranges::stable_sort(kernels, std::greater{}, [](const KernelGrade& kernel) { return kernel.misses.size(); });
  std::string text = "| Kernel | Tests |";
  std::string rule = "|---|---|";
  for (const SpoilTally& tally : kernels.front().spoils) {
    text += ' ' + heading_of(tally.spoil) + " |";
    rule += "---|";
  }
  text += '\n' + rule + '\n';
  for (std::size_t i = 0; i < std::min(kernels.size(), kMostKernelRows); ++i) {
    text += fmt::format("| {} | {} |", code_span(kernels[i].name), kernels[i].tests);
    for (const SpoilTally& tally : kernels[i].spoils)
      text += fmt::format(" {1}{0}{1} |", describe(tally), tally.missed > 0 && tally.noticed == 0 ? "**" : "");
    text += '\n';
  }
  return text +
         (kernels.size() > kMostKernelRows ? fmt::format("\nand {} more\n\n", kernels.size() - kMostKernelRows) : "\n");
}

}  // namespace

std::optional<Grade> grade_of(const RunReport& run) {
  std::vector<const CellResult*> results;
  std::size_t passed = 0;
  for (const CellReport& cell : run.cells) {
    if (!cell.result.grade) continue;
    results.push_back(&cell.result);
    passed += count_passed(cell.result.tests);
  }
  return merge_grades(results, passed);
}

std::string heading_of(Spoil spoil) {
  constexpr std::array kHeadings{"zeros", "element", "tail", "1%", "10%", "precision", "NaN"};
  return kHeadings.at(static_cast<std::size_t>(spoil));
}

std::string describe(const SpoilTally& tally) {
  const int tried = tally.noticed + tally.missed;
  if (tried == 0) return tally.untried > 0 ? "?" : "-";
  return fmt::format("{}/{}{}", tally.noticed, tried, tally.untried > 0 ? "+" : "");
}

std::vector<GradeRemark> remarks_on(const Grade& grade) {
  const auto missing = [&](Spoil spoil) {
    return tests_where(grade, [&](const TestGrade& test) { return std::ranges::count(test.misses, spoil) > 0; });
  };
  const auto with = [&](TestFlaw flaw) {
    return tests_where(grade, [&](const TestGrade& test) { return std::ranges::count(test.findings, flaw) > 0; });
  };
  const auto in = [&](GradeState state) {
    return tests_where(grade, [&](const TestGrade& test) { return test.state == state && test.findings.empty(); });
  };
  std::vector<GradeRemark> remarks{
      {"Tests that pass on zeros", missing(Spoil::zeros)},
      {"Tests that pass with one wrong element", missing(Spoil::one_element)},
      {"Tests that pass with a wrong tail", missing(Spoil::tail)},
      {"Tests that pass on results 10% too large", missing(Spoil::scale_10_percent)},
      {"Tests that pass on results 1% too large", missing(Spoil::scale_1_percent)},
      {"Tests that pass in lower precision", missing(Spoil::lower_precision)},
      {"Tests that pass on NaN", missing(Spoil::nan)},
      {"Tests that compare a buffer with itself", with(TestFlaw::compares_with_itself)},
      {"Tests that launch nothing", with(TestFlaw::launches_nothing)},
      {"Kernels that no passing test launches", grade.unlaunched},
      {"Not graded, since they launch none of the kernels that were found", in(GradeState::no_kernel)},
      {"Not graded, since their kernels did not run again, or wrote nothing that a spoil changes",
       in(GradeState::nothing_to_spoil)},
      {"Not graded, since they work in other processes", in(GradeState::other_process)},
      {"Not graded, since they fail when they run again unspoiled", in(GradeState::unrepeatable)},
      {"Not graded, for lack of time", in(GradeState::out_of_time)},
      {"What went wrong in grading", grade.troubles}};
  std::erase_if(remarks, [](const GradeRemark& remark) { return remark.names.empty(); });
  return remarks;
}

std::string summarise(const Grade& grade) {
  std::size_t tried = 0;
  std::size_t untried = 0;
  std::size_t weak = 0;
  for (const TestGrade& test : grade.tests) {
    weak += test.misses.empty() ? 0 : 1;
    for (const KernelTrials& trials : test.kernels) {
      tried += trials.notices.size() + trials.misses.size();
      untried += test.state == GradeState::unrepeatable ? 0 : trials.untried.size();
    }
  }
  return fmt::format("Graded {} of {}, and {} missed something; {} tried{}",
                     std::ranges::count(grade.tests, GradeState::graded, &TestGrade::state),
                     count_of(grade.tests.size(), "test"), weak, count_of(tried, "spoil"),
                     untried > 0 ? fmt::format(", and {} left for lack of time", untried) : "");
}

std::string grade_as_markdown(const RunReport& run) {
  const std::optional<Grade> grade = grade_of(run);
  if (!grade || (grade->tests.empty() && grade->kernels.empty() && grade->troubles.empty())) return {};
  std::string text =
      "#### Tests that notice a spoiled kernel\n\n" + summarise(*grade) + ".\n\n" + tabulate_spoils(*grade);
  for (const auto& [title, names] : remarks_on(*grade)) {
    Strings shown;
    for (std::size_t i = 0; i < std::min(names.size(), kMostRemarkNames); ++i)
      shown.push_back(code_span(names[i], 200));
    text += fmt::format("- {} ({}): {}\n", title, names.size(), join(shown));
  }
  return text + '\n';
}

}  // namespace fleet
