#include "shared/suites/coverage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "shared/base/files.hpp"
#include "shared/suites/test_names.hpp"

namespace fleet {
namespace {

constexpr double kClearLoss = 0.1;
constexpr const char* kIfIntended = "; if that is intended, name them or their reason in the suite's expected_skips";

bool proves_nothing(const TestResult& test) {
  return test.status == TestStatus::skipped || test.status == TestStatus::xfailed ||
         test.status == TestStatus::quarantined;
}

/// Tells the tests that a change has removed from those that have vanished.
class Removals {
 public:
  Removals(const std::vector<TestResult>& tests, const SuiteSpec& suite, const Yardstick& yardstick,
           const SuiteSurvey& survey)
      : changed_(yardstick.changed_files),
        deselected_(survey.deselected.begin(), survey.deselected.end()),
        takes_any_(yardstick.was_asked_otherwise || !yardstick.is_ancestor) {
    for (const TestResult& test : tests) files_.insert(test.file);
    std::set<std::string> test_files = files_;
    for (const TestPlace& test : yardstick.tests) test_files.insert(test.file);
    const std::string command = suite.runner == TestRunner::command ? join(suite.command, " ") : "";
    for (const std::string& path : changed_) {
      if (test_files.contains(path)) continue;
      const std::string name = fs::path(path).filename();
      const bool starts_tests =
          contains({"Makefile", "tox.ini", "noxfile.py"}, name) || command.find(name) != std::string::npos;
      takes_any_ = takes_any_ || name == "pytest.ini" || (!command.empty() && starts_tests);
      has_new_options_ = has_new_options_ || contains({"pyproject.toml", "setup.cfg", "tox.ini", "pytest.toml"}, name);
      has_new_helper_ = has_new_helper_ || is_helper_of_tests(path);
    }
  }

  bool explain(const TestPlace& absent) const {
    if (takes_any_ || changed_.contains(absent.file)) return true;
    if (deselected_.contains(absent.name)) return has_new_options_;
    // A helper may hold a test's parameters, but a file of which nothing is left was not collected.
    return has_new_helper_ && (absent.file.empty() || files_.contains(absent.file));
  }

 private:
  const std::set<std::string>& changed_;
  std::set<std::string_view> deselected_;
  std::set<std::string> files_;
  bool takes_any_;
  bool has_new_options_ = false;
  bool has_new_helper_ = false;
};

}  // namespace

bool looks_like_tests(const fs::path& path) {
  const std::string stem = path.stem();
  return stem.starts_with("test_") || stem.ends_with("_test");
}

bool is_helper_of_tests(const std::string& path) {
  std::string words = lower(path);
  std::ranges::replace_if(words, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  const auto is_of_tests = [](const std::string& word) { return word.starts_with("test") || word == "conftest"; };
  return !path.ends_with(".md") && !path.ends_with(".rst") && std::ranges::any_of(split(words, ' '), is_of_tests);
}

bool has_run(const TestResult& test) {
  return test.status != TestStatus::skipped && test.status != TestStatus::not_run;
}

bool has_counted(const TestResult& test) {
  return has_run(test) && test.status != TestStatus::xfailed;
}

bool is_unloaded(const TestResult& test) {
  return has_failed(test) && test.phase == TestPhase::collection;
}

std::string group_of(const TestResult& test) {
  if (!test.file.empty()) return test.file;
  const std::size_t end = test.name.find("::");
  return test.name.substr(0, end != std::string::npos ? end : test.name.rfind('.'));
}

ExpectedSkips::ExpectedSkips(const Strings& patterns) : of_names_(widen_test_globs(patterns)), of_reasons_(patterns) {}

bool ExpectedSkips::cover(const std::string& name, const std::string& reason) const {
  return matches_any_test_glob(of_names_, name) || matches_any_test_glob(of_reasons_, reason);
}

std::string describe_skips(const std::vector<const TestResult*>& tests) {
  std::map<std::string, int> counts;
  for (const TestResult* test : tests) {
    std::string reason = test->message.empty() ? "no reason is given" : abridged(test->message, 150);
    if (test->status == TestStatus::xfailed) reason.insert(0, "expected to fail: ");
    ++counts[test->status == TestStatus::quarantined ? "it fails under a quarantine" : reason];
  }
  std::vector<std::pair<std::string, int>> commonest_first(counts.begin(), counts.end());
  std::ranges::stable_sort(commonest_first, std::greater(), &std::pair<std::string, int>::second);
  Strings reasons;
  for (const auto& [reason, count] : commonest_first) reasons.push_back(fmt::format("{} ({})", reason, count));
  return abridged(join(reasons, "; "), 600);
}

std::string find_gap(const std::vector<TestResult>& tests, const ExpectedSkips& expected) {
  std::vector<const TestResult*> idle;
  Strings modules;
  std::size_t proving = 0;
  for (const TestResult& test : tests) {
    proving += proves_nothing(test) ? 0 : 1;
    if (!proves_nothing(test) || expected.cover(test.name, test.message)) continue;
    idle.push_back(&test);
    if (test.phase == TestPhase::collection)
      modules.push_back(fmt::format("{} ({})", abridged(test.name, 150), abridged(test.message, 150)));
  }
  if (!idle.empty() && std::ranges::none_of(tests, has_run))
    return "every test was skipped: " + describe_skips(idle) + kIfIntended;
  if (!modules.empty())
    return "the tests of these modules are unknown, as they were skipped whole: " + some_of(modules) + kIfIntended;
  if (idle.size() <= proving) return {};
  return fmt::format("most tests prove nothing, {} of {}: {}{}", idle.size(), idle.size() + proving,
                     describe_skips(idle), kIfIntended);
}

void compare_coverage(const std::vector<TestResult>& tests, const SuiteSpec& suite, const Yardstick& yardstick,
                      CellResult& result) {
  if (!result.survey) return;
  const ExpectedSkips expected(suite.expected_skips);
  const Removals removals(tests, suite, yardstick, *result.survey);
  std::map<std::string_view, const TestResult*> by_name;
  std::map<std::string_view, const TestResult*> skipped_modules;
  for (const TestResult& test : tests)
    (test.phase == TestPhase::collection ? skipped_modules[test.file] : by_name[test.name]) = &test;

  Strings lost;
  std::size_t due = yardstick.tests.size();
  for (const TestPlace& before : yardstick.tests) {
    const TestResult* now = by_name[before.name] != nullptr ? by_name[before.name] : skipped_modules[before.file];
    if (now != nullptr && has_counted(*now)) continue;
    const bool is_meant = now != nullptr ? expected.cover(before.name, now->message)
                                         : expected.cover(before.name) || removals.explain(before);
    due -= is_meant ? 1 : 0;
    if (!is_meant) lost.push_back(abridged(before.name, 150));
  }
  const auto run = static_cast<std::size_t>(std::ranges::count_if(tests, has_counted));
  if (run >= due && run < yardstick.tests.size() && yardstick.is_ancestor)
    result.notes.push_back(fmt::format("it ran {}, and {} ran {}; the change is taken to mean that",
                                       count_of(run, "test"), yardstick.name, yardstick.tests.size()));
  if (run >= due) return;
  const std::string loss = fmt::format("it ran {}, and {} ran {}; the change does not remove {}", count_of(run, "test"),
                                       yardstick.name, yardstick.tests.size(), some_of(lost));
  if (static_cast<double>(due - run) <= std::max(1.0, kClearLoss * static_cast<double>(due))) {
    result.notes.push_back(loss);
    return;
  }
  result.survey->falls_short = true;
  result.fails_at_base = false;
  if (!is_failure(result.status) && result.status != CellStatus::error) result.status = CellStatus::not_tested;
  result.reason += (result.reason.empty() ? "" : "\n") + loss + kIfIntended;
}

}  // namespace fleet
