#include "coordinator/store/suites.hpp"

#include <set>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/schedule/parts.hpp"
#include "coordinator/schedule/policy.hpp"
#include "coordinator/store/roster.hpp"
#include "coordinator/store/test_ages.hpp"
#include "shared/suites/conclusion.hpp"

namespace fleet {

void validate(const std::vector<TestResult>& tests) {
  std::set<std::string_view> names;
  for (const TestResult& test : tests) {
    if (!names.insert(test.name).second) throw InputError("two tests have one name");
    if (test.seconds < 0 || test.seconds > 1e9) throw InputError("a test's seconds must lie from 0 to 1e9");
  }
}

void store_tests(Transaction& transaction, const LockedRun& run, const OpenAttempt& attempt, CellResult& result) {
  if (result.tests.empty()) return;
  mark_new_failures(transaction, run.id(), attempt.whole, result);
  const std::string tests = json_param(std::exchange(result.tests, {}));
  const bool is_kept = attempt.is_part() && is_pass(result.status);
  transaction.run("suites.record_tests", {attempt.whole, tests, is_kept});
  if (attempt.is_part() && run.trusted())
    transaction.run("suites.record_durations", {attempt.whole, tests, run.project()});
}

std::vector<TestResult> load_tests(Transaction& transaction, std::int64_t cell) {
  return json_column<std::vector<TestResult>>(transaction.run("suites.tests", {cell}).at(0), "tests");
}

void split_suite(Transaction& transaction, const LockedRun& run, std::int64_t cell, const CellResult& listing,
                 int most_parts) {
  transaction.run("suites.list_tests", {cell, json_param(listing.tests)});
  std::vector<TestToRun> tests;
  for (const Row& row : transaction.run("suites.tests_to_run", {cell, run.project()}))
    tests.push_back({row.text("name"), json_column<std::optional<double>>(row, "seconds")});

  const Row queue = transaction.run("suites.split", {cell}).at(0);
  int slots = 0;
  const auto candidates = load_roster(transaction)->candidates(run.pool(), json_column<Demand>(queue, "demand"));
  for (const Candidate& candidate : *candidates) slots += candidate.slots;
  Json parts = Json::array();
  for (const PlannedPart& part :
       split_tests(tests, std::min(slots, run.parallel_jobs().value_or(slots)), listing.seconds, most_parts))
    parts.push_back({{"tests", part.tests}, {"seconds", part.seconds + listing.seconds}});
  transaction.run("suites.add_parts", {cell, dump_json(parts), queue.integer("queue")});
}

AdvancedSuites advance_suites(Transaction& transaction, const LockedRun& run) {
  AdvancedSuites advanced;
  for (const Row& row : transaction.run("suites.ready", {run.id()})) {
    const std::int64_t cell = row.integer("id");
    CellResult result =
        conclude_suite(load_tests(transaction, cell), json_column<std::vector<CellResult>>(row, "parts"));
    if ((is_pass(result.status) || run.excuses(result)) && row.boolean("awaits_timing")) {
      const Json timing{{"tests", Json::array()}, {"seconds", kUnknownDuration}};
      transaction.run("suites.add_parts", {cell, dump_json(Json::array({timing})), std::optional<std::int64_t>()});
      advanced.has_queued_more = true;
    } else {
      result.tests.clear();
      advanced.results.emplace_back(cell, std::move(result));
    }
  }
  return advanced;
}

}  // namespace fleet
