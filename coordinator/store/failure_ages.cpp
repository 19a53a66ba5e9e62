#include "coordinator/store/failure_ages.hpp"

#include <map>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/past_runs.hpp"
#include "shared/judge/likeness.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

/// Many of them may have run only other ops.
constexpr int kRunsSearched = 500;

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

/// A failure is told from the base's, or else from the latest earlier answer. Unset if there is neither.
std::optional<FailureAge> age_of(const Row& failure) {
  if (failure.boolean("fails_at_base")) return FailureAge::old;
  if (failure.boolean("has_base") || failure.count("new_tests") > 0) return FailureAge::recent;
  if (failure.count("old_tests") > 0) return FailureAge::old;
  if (!failure.field("status_before")) return std::nullopt;
  const bool is_new = failure.text("status_before") != failure.text("status") ||
                      compare_findings(json_column<Findings>(failure, "findings"),
                                       json_column<Findings>(failure, "findings_before")) == Likeness::different;
  return is_new ? FailureAge::recent : FailureAge::old;
}

}  // namespace

std::string find_past_runs(Transaction& transaction, std::int64_t run) {
  return transaction.run("views.past", {run, kRunsSearched}).at(0).text("past");
}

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
  const std::string past = find_past_runs(transaction, run);
  for (const Row& earlier : transaction.run("test_history.before", {cell, past, json_param(names)})) {
    const auto found = unmarked.find(earlier.text("name"));
    if (found != unmarked.end()) found->second->is_new = !failed_alike(*found->second, findings[found->first], earlier);
  }
}

void date_failures(Transaction& transaction, std::int64_t run, std::vector<CellReport>& cells) {
  std::map<std::int64_t, CellReport*> failed;
  std::vector<std::int64_t> ids;
  for (CellReport& cell : cells) {
    if (!is_failure(cell.result.status)) continue;
    failed[cell.id] = &cell;
    ids.push_back(cell.id);
  }
  if (ids.empty()) return;
  const std::string past = find_past_runs(transaction, run);
  for (const Row& row : transaction.run("views.failures", {run, ids, past}))
    failed.at(row.integer("id"))->age = age_of(row);
  for (auto& [id, since] : PastRuns(transaction, run, past).find_red_since(ids))
    failed.at(id)->since = std::move(since);
}

Json load_ages(Transaction& transaction, std::int64_t run, std::int64_t after) {
  Json ages = Json::object();
  std::vector<std::int64_t> ids;
  for (const Row& row : transaction.run("views.failed_cells", {run, after})) ids.push_back(row.integer("id"));
  if (ids.empty()) return ages;
  for (const Row& row : transaction.run("views.failures", {run, ids, find_past_runs(transaction, run)})) {
    ages[row.text("id")] = {
        {"age", age_of(row)}, {"new_tests", row.count("new_tests")}, {"failed_tests", row.count("failed_tests")}};
  }
  return ages;
}

Json load_cell_history(Transaction& transaction, std::int64_t run, std::int64_t cell) {
  const PastRuns past(transaction, run, find_past_runs(transaction, run));
  const std::map<std::int64_t, RedSince> since = past.find_red_since({cell});
  return {{"history", past.list_results(cell, kRunsShown)}, {"since", since.empty() ? Json() : Json(since.at(cell))}};
}

}  // namespace fleet
