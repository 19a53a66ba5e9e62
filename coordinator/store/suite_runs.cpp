#include "coordinator/store/suite_runs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/schedule/parts.hpp"
#include "coordinator/store/roster.hpp"
#include "coordinator/store/snapshots.hpp"
#include "coordinator/store/suites.hpp"
#include "shared/suites/coverage.hpp"
#include "shared/suites/left_state.hpp"

namespace fleet {
namespace {

std::vector<PastSuiteRun> load_past(Transaction& transaction, std::int64_t cell, const std::string& arch) {
  std::vector<PastSuiteRun> past;
  for (const Row& row : transaction.run("suite_runs.past", {cell, arch, kDaysThatOrderMatters})) {
    past.push_back({row.boolean("was_whole"), row.named<FileOrder>("file_order"), row.boolean("gains_from_parts"),
                    row.boolean("is_own"), row.real("days")});
  }
  return past;
}

LeftState state_in(const Row& together) {
  return json_column<std::optional<LeftState>>(together, "left_state").value_or(LeftState{});
}

bool may_meet_known_state(Transaction& transaction, std::int64_t cell, const std::string& arch) {
  const Rows together = transaction.run("suite_runs.last_together", {cell, arch});
  if (together.empty()) return false;
  const Row& last = together.at(0);
  const LeftState state = state_in(last);
  if (state.names.empty()) return false;
  return !last.boolean("has_files") ||
         may_meet_state(state, find_changed_files(*load_manifest(transaction, last.text("snapshot")),
                                                  *load_manifest(transaction, last.text("its_snapshot"))));
}

/// Another card need not run the files that passed, unless they may be why others failed.
std::optional<SuitePart> part_in_dispute(const CellResult& failure) {
  if (!failure.survey || failure.survey->order != FileOrder::harmless || failure.fails_at_base) return std::nullopt;
  std::set<std::string> files;
  for (const TestResult& test : failure.tests) {
    if (has_failed(test)) files.insert(group_of(test));
  }
  SuitePart part;
  for (const TestResult& test : failure.tests) {
    if (files.contains(group_of(test))) part.tests.push_back(test.name);
  }
  return files.empty() ? std::nullopt : std::optional(part);
}

/// `setting` is the row of that name, and the other two are its columns.
Yardstick describe_difference(Transaction& transaction, const Row& setting, const char* snapshot, const char* suite) {
  const auto own = json_column<SuiteSpec>(setting, "suite");
  const auto other = json_column<SuiteSpec>(setting, suite);
  return {.changed_files = find_changed_files(*load_manifest(transaction, setting.text("snapshot")),
                                              *load_manifest(transaction, setting.text(snapshot))),
          .was_asked_otherwise = std::tie(own.command, own.runner, own.results, own.variables) !=
                                 std::tie(other.command, other.runner, other.results, other.variables)};
}

std::vector<Yardstick> find_yardsticks(Transaction& transaction, const Row& setting, int cases,
                                       const std::optional<std::vector<TestPlace>>& at_base) {
  std::vector<Yardstick> yardsticks;
  if (at_base && std::ssize(*at_base) > cases && setting.field("base_suite")) {
    Yardstick& base = yardsticks.emplace_back(describe_difference(transaction, setting, "base", "base_suite"));
    std::tie(base.name, base.tests) = std::pair("the base", *at_base);
  }
  if (setting.boolean("has_files") && setting.count("tests_run") > cases) {
    Yardstick& run = yardsticks.emplace_back(describe_difference(transaction, setting, "its_snapshot", "its_suite"));
    run.name = fmt::format("{}run {}", setting.boolean("is_of_base") ? "the base's " : "", setting.integer("run"));
    run.is_ancestor = setting.boolean("is_ancestor");
    for (const TestResult& test : load_tests(transaction, setting.integer("cell"))) {
      if (has_counted(test)) run.tests.push_back({test.name, test.file});
    }
  }
  return yardsticks;
}

}  // namespace

int count_slots(Transaction& transaction, const std::string& pool, const Demand& demand,
                std::optional<int> parallel_jobs) {
  int slots = 0;
  const auto candidates = load_roster(transaction)->candidates(pool, demand);
  for (const Candidate& candidate : *candidates) slots += candidate.slots;
  return std::min(slots, parallel_jobs.value_or(slots));
}

void direct_suites(Transaction& transaction, Shard& shard) {
  for (CellAssignment& cell : shard.cells) {
    const auto op = std::ranges::find(shard.ops, cell.op, &OpSpec::name);
    const SuiteSpec* suite = op != shard.ops.end() ? op->as<SuiteSpec>() : nullptr;
    if (suite == nullptr || suite->runner == TestRunner::command || cell.part) continue;
    for (const Row& row : transaction.run("suite_runs.occasion", {cell.attempt})) {
      const auto disputed = json_column<std::optional<CellResult>>(row, "disputed");
      if (disputed) {
        cell.mode = SuiteMode::whole;
        cell.part = part_in_dispute(*disputed);
        continue;
      }
      auto demand = json_column<Demand>(row, "demand");
      demand.requirements.archs = {row.text("arch")};
      const SuiteOccasion occasion{
          .slots =
              count_slots(transaction, row.text("pool"), demand, json_column<std::optional<int>>(row, "parallel_jobs")),
          .event = shard.settings.facts.event,
          .must_be_whole = !shard.settings.only_tests.empty(),
          .has_kept_tests = row.boolean("has_kept_tests"),
          .may_meet_state = may_meet_known_state(transaction, row.integer("cell"), row.text("arch"))};
      cell.mode = choose_mode(*suite, occasion, load_past(transaction, row.integer("cell"), row.text("arch")));
      cell.counts_base = needs_count_of_base(transaction, row.integer("cell"), row.text("arch"));
    }
  }
}

bool is_new_state(Transaction& transaction, std::int64_t cell, const std::string& arch, const LeftState& state) {
  if (state.names.empty()) return false;
  const Rows together = transaction.run("suite_runs.last_together", {cell, arch});
  return together.empty() || !std::ranges::includes(state_in(together.at(0)).names, state.names);
}

bool needs_count_of_base(Transaction& transaction, std::int64_t cell, const std::string& arch) {
  const Row setting = transaction.run("suite_runs.setting", {cell, arch}).at(0);
  return setting.field("base_suite") && setting.field("base") != setting.field("snapshot") &&
         !setting.boolean("is_of_base") && !setting.boolean("is_narrowed");
}

void weigh_coverage(Transaction& transaction, std::int64_t cell, const std::string& arch, CellResult& result) {
  if (!result.survey) return;
  SuiteSurvey& survey = *result.survey;
  const auto at_base = std::exchange(survey.at_base, std::nullopt);
  const Row setting = transaction.run("suite_runs.setting", {cell, arch}).at(0);
  if (setting.boolean("is_narrowed")) return;
  const int counted = result.cases - transaction.run("suite_runs.count_xfailed", {cell}).at(0).count("tests");
  if (!survey.falls_short) {
    for (const Yardstick& yardstick : find_yardsticks(transaction, setting, counted, at_base)) {
      compare_coverage(load_tests(transaction, cell), json_column<SuiteSpec>(setting, "suite"), yardstick, result);
      if (survey.falls_short) break;
    }
  }
  transaction.run("suite_runs.record",
                  {cell, arch, counted, survey.falls_short, survey.order, survey.gains_from_parts});
}

}  // namespace fleet
