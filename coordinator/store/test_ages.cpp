#include "coordinator/store/test_ages.hpp"

#include <map>

#include "coordinator/db/json_columns.hpp"
#include "shared/judge/likeness.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

/// How many of a branch's runs are searched for one in which the suite ran.
constexpr int kRunsSearchedForTests = 10;

Findings findings_in_message(const TestResult& test) {
  return {{.kind = FindingKind::exception, .cause = name_of(test.phase), .gist = gist_of(headline_of(test))}};
}

/// A cell keeps the findings of only some of its tests, and messages stand in for the rest.
bool failed_alike(const TestResult& test, const Findings& findings, const Row& earlier) {
  const auto before = json_column<std::optional<TestResult>>(earlier, "test");
  if (!before || !is_red(*before)) return false;
  const auto findings_before = json_column<Findings>(earlier, "findings");
  if (findings.empty() || findings_before.empty())
    return compare_findings(findings_in_message(test), findings_in_message(*before)) == Likeness::same;
  return compare_findings(findings, findings_before) == Likeness::same;
}

}  // namespace

void mark_new_failures(Transaction& transaction, std::int64_t run, std::int64_t cell, CellResult& result) {
  std::map<std::string, TestResult*> unmarked;
  Strings names;
  for (TestResult& test : result.tests) {
    if (!is_red(test) || test.is_new) continue;
    unmarked[test.name] = &test;
    names.push_back(test.name);
  }
  if (unmarked.empty()) return;
  std::map<std::string, Findings> findings;
  for (const Finding& finding : result.findings) findings[finding.output].push_back(finding);
  const std::string past = transaction.run("views.surroundings", {run, kRunsSearchedForTests}).at(0).text("past");
  for (const Row& earlier : transaction.run("test_history.before", {cell, past, json_param(names)})) {
    const auto found = unmarked.find(earlier.text("name"));
    if (found != unmarked.end()) found->second->is_new = !failed_alike(*found->second, findings[found->first], earlier);
  }
}

}  // namespace fleet
