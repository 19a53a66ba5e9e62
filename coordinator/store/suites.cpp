#include "coordinator/store/suites.hpp"

#include <set>
#include <span>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/schedule/parts.hpp"
#include "coordinator/schedule/policy.hpp"
#include "coordinator/store/failure_ages.hpp"
#include "coordinator/store/reuse.hpp"
#include "coordinator/store/suite_runs.hpp"
#include "shared/suites/conclusion.hpp"
#include "shared/suites/coverage.hpp"

namespace fleet {
namespace {

Strings find_skipped(const std::vector<TestResult>& tests) {
  Strings names;
  for (const TestResult& test : tests) {
    if (!has_counted(test)) names.push_back(test.name);
  }
  return names;
}

/// Parts that have a file in common, or leave something in memory, may each have ended otherwise than the suite's
/// command would.
Json plan_joining(const std::vector<TestResult>& tests) {
  Strings names;
  for (const TestResult& test : tests) {
    if (test.phase != TestPhase::collection) names.push_back(test.name);
  }
  return Json{{"joins_parts", true}, {"tests", names}};
}

std::set<std::string> names_of_failed(std::span<const CellResult> parts) {
  std::set<std::string> names;
  for (const CellResult& part : parts) {
    for (const Finding& finding : part.findings) names.insert(finding.output);
  }
  return names;
}

/// What the part that joined the first `joined` has shown.
FileOrder order_of_joined(const std::vector<CellResult>& parts, std::size_t joined) {
  const std::vector<CellResult> apart(parts.begin(), parts.begin() + static_cast<std::ptrdiff_t>(joined));
  if (have_file_in_common(apart)) return FileOrder::matters;
  const CellResult& together = parts.at(joined);
  if (!together.reason.empty()) return FileOrder::unknown;
  return names_of_failed(apart) == names_of_failed({&together, 1}) ? FileOrder::harmless : FileOrder::matters;
}

/// The part that joined them has the last word on their tests.
void overrule(std::span<CellResult> parts) {
  for (CellResult& part : parts) {
    if (!is_failure(part.status) || !part.reason.empty()) continue;
    part.status = CellStatus::passed;
    part.findings.clear();
  }
}

}  // namespace

void validate(const std::vector<TestResult>& tests) {
  std::set<std::string_view> names;
  for (const TestResult& test : tests) {
    if (!names.insert(test.name).second) throw InputError("two tests have one name");
    if (test.seconds < 0 || test.seconds > 1e9) throw InputError("a test's seconds must lie from 0 to 1e9");
  }
}

void store_tests(Transaction& transaction, const LockedRun& run, const OpenAttempt& attempt, CellResult& result) {
  if (result.tests.empty()) return run.trusted() ? store_setbacks(transaction, attempt, result) : void();
  mark_new_failures(transaction, run.id(), attempt.whole, result);
  const std::string tests = json_param(result.tests);
  const bool is_kept = attempt.is_part() && is_pass(result.status);
  transaction.run("suites.record_tests", {attempt.whole, tests, is_kept});
  if (run.trusted()) store_setbacks(transaction, attempt, result);
  result.tests = {};
  const bool may_be_split = attempt.is_part() || (result.survey && result.survey->gains_from_parts);
  const bool order_matters = result.survey && result.survey->order == FileOrder::matters;
  const bool was_apart = attempt.is_part() && !order_matters;
  if (may_be_split && run.trusted())
    transaction.run("suites.record_durations", {attempt.whole, tests, run.project(), was_apart});
}

std::vector<TestResult> load_tests(Transaction& transaction, std::int64_t cell, TestDetail detail) {
  const Rows rows = transaction.run("suites.tests", {cell, detail == TestDetail::all});
  return json_column<std::vector<TestResult>>(rows.at(0), "tests");
}

void split_suite(Transaction& transaction, const LockedRun& run, std::int64_t cell, const CellResult& listing,
                 int most_parts) {
  transaction.run("suites.list_tests", {cell, json_param(listing.tests)});
  const Row queue = transaction.run("suites.split", {cell, json_param(listing.survey.value_or(SuiteSurvey{}))}).at(0);
  const bool keeps_files = json_column<SuiteSpec>(queue, "suite").split_by == SplitBy::files;
  std::vector<TestToRun> tests;
  for (const Row& row : transaction.run("suites.tests_to_run", {cell, run.project()})) {
    const TestResult test{.name = row.text("name"), .file = row.text("file")};
    tests.push_back({test.name, keeps_files ? group_of(test) : test.name,
                     json_column<std::optional<double>>(row, "seconds"), keeps_files && row.boolean("is_untried")});
  }

  const int slots = count_slots(transaction, run.pool(), json_column<Demand>(queue, "demand"), run.parallel_jobs());
  Json parts = Json::array();
  for (const PlannedPart& part : split_tests(tests, slots, listing.seconds, most_parts))
    parts.push_back(
        {{"tests", part.tests}, {"is_untried", part.is_untried}, {"seconds", part.seconds + listing.seconds}});
  transaction.run("suites.add_parts", {cell, dump_json(parts), queue.integer("queue")});
  transaction.run("reuse.urge_parts", {cell});
}

AdvancedSuites advance_suites(Transaction& transaction, const LockedRun& run) {
  AdvancedSuites advanced;
  for (const Row& row : transaction.run("suites.ready", {run.id()})) {
    const std::int64_t cell = row.integer("id");
    auto parts = json_column<std::vector<CellResult>>(row, "parts");
    SuiteSurvey survey = json_column<std::optional<SuiteSurvey>>(row, "survey").value_or(SuiteSurvey{});
    survey.gains_from_parts = row.boolean("has_several_parts");
    const auto joined = static_cast<std::size_t>(row.count("joined_parts"));
    if (joined > 0) survey.order = order_of_joined(parts, joined);
    overrule(std::span(parts).first(joined));
    parts.insert(parts.begin(), {.survey = survey});
    const auto suite = json_column<SuiteSpec>(row, "suite");
    CellResult result = conclude_suite(load_tests(transaction, cell), parts, suite);

    const bool would_stand = is_pass(result.status) || run.excuses(result);
    const bool may_hide_failure =
        would_stand && survey.gains_from_parts && suite.split_by == SplitBy::files &&
        is_new_state(transaction, cell, row.text("arch"), result.survey.value_or(survey).left_state);
    std::optional<Json> next;
    if (joined == 0 && (may_hide_failure || have_file_in_common(parts))) next = plan_joining(result.tests);
    const bool stands = !next && would_stand;
    if (stands && !row.boolean("has_counted_base") && needs_count_of_base(transaction, cell, row.text("arch"))) {
      next = {{"counts_base", true}, {"skipped", find_skipped(result.tests)}};
    } else if (stands && row.boolean("awaits_timing")) {
      next = Json::object();
    }
    if (next) {
      next->emplace("tests", Json::array());
      next->emplace("seconds", kUnknownDuration);
      transaction.run("suites.add_parts", {cell, dump_json(Json::array({*next})), std::optional<std::int64_t>()});
      advanced.has_queued_more = true;
    } else {
      result.tests.clear();
      advanced.results.push_back({cell, row.text("arch"), std::move(result)});
    }
  }
  return advanced;
}

}  // namespace fleet
