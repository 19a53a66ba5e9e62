#include "agent/stages/suite/order.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "shared/base/digest.hpp"
#include "shared/suites/coverage.hpp"

namespace fleet {
namespace {

/// Each pays for a start.
constexpr std::size_t kMostChecks = 4;

bool all_have(const std::vector<TestResult>& results, const Strings& names, bool (*has)(const TestResult&)) {
  const std::set<std::string> wanted(names.begin(), names.end());
  const auto is_one = [&](const TestResult& test) { return wanted.contains(test.name) && has(test); };
  return std::ranges::count_if(results, is_one) == std::ssize(wanted);
}

}  // namespace

FileOrder check_order(Examination& examination, const std::vector<TestResult>& tests) {
  std::set<std::string> files;
  std::map<std::string, std::size_t> checks;
  for (const TestResult& test : tests) {
    files.insert(group_of(test));
    if (has_failed(test)) checks.emplace(group_of(test), checks.size() % kMostChecks);
  }
  for (std::size_t check = 0; files.size() > 1 && check < std::min(checks.size(), kMostChecks); ++check) {
    std::vector<TestResult> own;
    std::ranges::copy_if(tests, std::back_inserter(own), [&](const TestResult& test) {
      const auto file = checks.find(group_of(test));
      return file != checks.end() && file->second == check;
    });
    const Strings failed = names_of(own, has_failed);
    if (!all_have(examination.run_once(names_up_to(own, failed)).tests, failed, has_failed)) return FileOrder::matters;
  }
  return FileOrder::harmless;
}

bool recover_from_split(Examination& examination, std::vector<TestResult>& tests) {
  const Strings failed = names_of(tests, has_failed);
  // A test that fails only now and then is not to be tried until it passes.
  if (!all_have(examination.run_once(names_up_to(tests, failed)).tests, failed, has_failed)) return false;
  std::vector<TestResult> listed = examination.list().tests;
  std::erase_if(listed, std::not_fn(is_waiting));
  const Sitting in_order = examination.run_once(names_up_to(listed, failed));
  if (in_order.trouble) return false;
  std::map<std::string_view, const TestResult*> results;
  for (const TestResult& test : in_order.tests) results[test.name] = &test;
  const auto has_passed = [](const TestResult& test) { return test.status == TestStatus::passed; };
  const auto is_cured = [&](const std::string& name) {
    return results.contains(name) && has_passed(*results.at(name));
  };
  if (std::ranges::none_of(failed, is_cured)) return false;
  for (TestResult& test : tests) {
    if (results.contains(test.name)) test = *results.at(test.name);
  }
  return true;
}

PartFiles digest_files(const Usage& usage, const Masker& masker) {
  const auto digest = [&](const std::string& path) { return sha256(masker.mask(path)).substr(0, 12); };
  PartFiles files;
  for (const auto& [kind, path, places] : usage.touches) {
    if (places.empty()) continue;
    if (kind == TouchKind::file) files.sought.insert(digest(path));
    if (kind == TouchKind::folder) files.sought.insert(digest(path + '/'));
    if (kind == TouchKind::everything && !path.empty())
      files.left.insert({digest(path), digest(fs::path(path).parent_path().string() + '/')});
  }
  return files;
}

}  // namespace fleet
