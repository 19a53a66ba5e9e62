#include "shared/suites/grades.hpp"

#include <algorithm>
#include <map>

namespace fleet {
namespace {

KernelGrade without_tests(const std::string& name) {
  KernelGrade kernel{name};
  for (std::size_t i = 0; i < enum_names(Spoil{}).size(); ++i) kernel.spoils.push_back({static_cast<Spoil>(i)});
  return kernel;
}

void count_in(KernelGrade& kernel, const KernelTrials& trials) {
  ++kernel.tests;
  for (SpoilTally& tally : kernel.spoils) {
    const auto is_in = [&](const Spoils& spoils) { return std::ranges::count(spoils, tally.spoil) > 0 ? 1 : 0; };
    tally.noticed += is_in(trials.notices);
    tally.missed += is_in(trials.misses);
    tally.untried += is_in(trials.untried);
  }
}

void tally_kernels(Grade& grade, bool has_watched_all) {
  std::map<std::string, KernelGrade> kernels;
  const auto find = [&](const std::string& name) -> KernelGrade& {
    return kernels.try_emplace(name, without_tests(name)).first->second;
  };
  for (const KernelGrade& kernel : std::exchange(grade.kernels, {})) find(kernel.name);
  for (const TestGrade& test : grade.tests) {
    for (const KernelTrials& trials : test.kernels) count_in(find(trials.name), trials);
  }
  for (auto& [name, kernel] : kernels) {
    for (const SpoilTally& tally : kernel.spoils) {
      if (has_watched_all && tally.missed > 0 && tally.noticed + tally.untried == 0)
        kernel.misses.push_back(tally.spoil);
    }
    if (has_watched_all && kernel.tests == 0) grade.unlaunched.push_back(name);
    grade.kernels.push_back(std::move(kernel));
  }
}

}  // namespace

std::optional<Grade> merge_grades(const std::vector<const CellResult*>& results, std::size_t passed) {
  std::optional<Grade> all;
  std::int64_t watched = 0;
  for (const CellResult* result : results) {
    if (!result->grade) continue;
    const Grade& own = *result->grade;
    if (!all) all.emplace();
    std::ranges::copy(own.tests, std::back_inserter(all->tests));
    std::ranges::copy(own.kernels, std::back_inserter(all->kernels));
    for (const auto& trouble : own.troubles) append_unique(all->troubles, trouble);
    watched += own.watched;
    all->seconds += own.seconds;
  }
  if (!all) return all;
  all->watched = static_cast<int>(std::clamp<std::int64_t>(watched, 0, static_cast<std::int64_t>(passed)));
  tally_kernels(*all, std::cmp_equal(all->watched, passed));
  return all;
}

std::optional<Grade> grade_of(const std::vector<TestResult>& tests, const std::vector<CellResult>& parts) {
  std::vector<const CellResult*> results;
  results.reserve(parts.size());
  for (const CellResult& part : parts) results.push_back(&part);
  return merge_grades(results, count_passed(tests));
}

std::size_t count_passed(const std::vector<TestResult>& tests) {
  return static_cast<std::size_t>(std::ranges::count(tests, TestStatus::passed, &TestResult::status));
}

}  // namespace fleet
