#include "coordinator/store/locked_run.hpp"

#include <fmt/core.h>

#include "coordinator/db/events.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/metrics/counters.hpp"
#include "coordinator/schedule/policy.hpp"
#include "coordinator/store/run_reports.hpp"
#include "coordinator/store/suites.hpp"
#include "shared/plan/verdict.hpp"

namespace fleet {
namespace {

Row lock_run(Transaction& transaction, std::int64_t id) {
  Rows rows = transaction.run("runs.lock", {id});
  if (rows.empty()) throw_no_such_run(id);
  return std::move(rows.front());
}

/// It is part of an index's key.
constexpr std::size_t kLongestCaseId = 1000;

std::string excuse_by(const std::string& name) {
  return "accepted by " + name;
}

std::size_t count_whole(const Rows& cells) {
  return static_cast<std::size_t>(
      std::ranges::count_if(cells, [](const Row& cell) { return cell.count("part") == 0; }));
}

}  // namespace

LockedRun::LockedRun(Transaction& transaction, std::int64_t id)
    : transaction_(transaction), id_(id), row_(lock_run(transaction, id)) {}

std::optional<int> LockedRun::parallel_jobs() const {
  return json_column<std::optional<int>>(row_, "parallel_jobs");
}

bool LockedRun::excuses(const CellResult& result) const {
  return is_failure(result.status) && result.fails_at_base && row_.field("fail_on") == name_of(FailOn::new_only);
}

std::vector<OpenAttempt> LockedRun::open_attempts(std::int64_t shard) {
  std::vector<OpenAttempt> attempts;
  for (const Row& row : transaction_.run("attempts.open_in_shard", {shard})) {
    attempts.push_back({row.integer("id"), row.integer("cell"), row.integer("whole"), row.boolean("started"),
                        json_column<Whereabouts>(row, "whereabouts"), json_column<std::vector<Site>>(row, "faults")});
  }
  return attempts;
}

void LockedRun::start(OpenAttempt& attempt) {
  if (std::exchange(attempt.started, true)) return;
  transaction_.run("attempts.start", {attempt.id});
  transaction_.run("cells.start", {attempt.cell, revision(), json_param(attempt.where)});
}

void LockedRun::report(const OpenAttempt& attempt, CellResult result) {
  transaction_.run("attempts.end", {attempt.id, "reported", name_of(result.status)});
  count_on_commit(transaction_, "fleet_cell_duration_seconds", result.seconds, {{"arch", attempt.where.arch}});
  if (!is_pass(result.status))
    log_on_commit(transaction_, {id_, attempt.id},
                  fmt::format("{} on {}", name_of(result.status), attempt.where.agent));
  store_tests(transaction_, *this, attempt, result);
  if (attempt.is_part()) {
    transaction_.run("cells.settle", {attempt.cell, revision(), json_param(result)});
  } else {
    settle(attempt.cell, std::move(result));
  }
}

void LockedRun::settle(std::int64_t cell, CellResult result) {
  result.excuse.clear();
  if (excuses(result)) result.excuse = "the base fails too";
  if (result.regressed && !row_.text("accepted_by").empty()) result.excuse = excuse_by(row_.text("accepted_by"));
  transaction_.run("cells.settle", {cell, revision(), json_param(result)});
  count_settled(result.status, 1);
  const std::string failed_case =
      is_failure(result.status) && result.failure && result.failed_cases > 0 ? result.failure->case_id : "";
  if (!failed_case.empty() && failed_case.size() <= kLongestCaseId && trusted())
    transaction_.run("cells.record_failed_case", {cell, project(), storable(failed_case)});
  // A cell that ended early says little about how long it takes, and a stranger's code says nothing.
  if (is_pass(result.status) && trusted()) transaction_.run("cells.record_duration", {cell, project(), result.seconds});
}

void LockedRun::split(const OpenAttempt& attempt, const CellResult& listing, int most_parts) {
  if (attempt.is_part()) throw InputError("a part cannot be split");
  transaction_.run("attempts.end", {attempt.id, "reported", "listed " + count_of(listing.tests.size(), "test")});
  split_suite(transaction_, *this, attempt.cell, listing, most_parts);
  requeued_ = true;
}

void LockedRun::fault(const OpenAttempt& attempt, const std::string& outcome, CellResult cause) {
  transaction_.run("attempts.end", {attempt.id, outcome, cause.reason});
  count_on_commit(transaction_, "fleet_device_faults_total", 1, {{"arch", attempt.where.arch}});
  log_on_commit(
      transaction_, {id_, attempt.id},
      fmt::format("{} on {} {}: {}", outcome, attempt.where.agent, attempt.where.device, abridged(cause.reason, 400)));
  std::vector<Site> faults = attempt.faults;
  faults.push_back({attempt.where.agent, attempt.where.device});
  if (faults.size() < kMaxFaults) {
    transaction_.run("cells.requeue", {attempt.cell, revision(), json_param(faults)});
    requeued_ = true;
    return;
  }
  cause.status = CellStatus::error;
  cause.reason = fmt::format("{} (on {}, the last of {} tries)", cause.reason, attempt.where.agent, faults.size());
  transaction_.run("cells.settle", {attempt.cell, revision(), json_param(cause)});
  count_settled(cause.status, attempt.is_part() ? 0 : 1);
}

void LockedRun::release(const OpenAttempt& attempt, const std::string& why) {
  transaction_.run("attempts.end", {attempt.id, "released", why});
  transaction_.run("cells.requeue", {attempt.cell, revision(), json_param(attempt.faults)});
  requeued_ = true;
}

void LockedRun::give_up_on_queue(int queue, const std::string& why) {
  const CellResult result{CellStatus::no_agent, why};
  count_settled(result.status,
                count_whole(transaction_.run("cells.settle_queue", {id_, revision(), json_param(result), queue})));
}

void LockedRun::cancel(const std::string& why) {
  transaction_.run("attempts.release_run", {id_, why});
  const CellResult result{CellStatus::cancelled, why};
  count_settled(result.status,
                count_whole(transaction_.run("cells.settle_rest", {id_, revision(), json_param(result)})));
}

void LockedRun::accept(const std::string& by) {
  if (!row_.text("accepted_by").empty()) return;
  transaction_.run("runs.accept", {id_, by});
  transaction_.run("cells.excuse_regressions", {id_, revision(), excuse_by(by)});
  accepted_ = true;
}

void LockedRun::count_settled(CellStatus status, std::size_t cells) {
  count_on_commit(transaction_, "fleet_cells_total", static_cast<double>(cells), {{"status", name_of(status)}});
}

void LockedRun::publish() {
  if (finished() && !accepted_) return;
  AdvancedSuites suites = advance_suites(transaction_, *this);
  for (auto& [cell, result] : suites.results) settle(cell, std::move(result));
  const bool freed = !transaction_.run("shards.close_finished", {id_}).empty();
  if (!transaction_.run("runs.revise", {id_, revision()}).front().boolean("unfinished")) {
    const Verdict verdict = decide_verdict(load_cells_without_tests(transaction_, id_));
    const Rows ended = transaction_.run("runs.finish", {id_, name_of(verdict.status), verdict.reason});
    log_on_commit(transaction_, {id_}, "the verdict is " + name_of(verdict.status));
    if (!finished()) {
      count_on_commit(transaction_, "fleet_runs_total", 1, {{"status", name_of(verdict.status)}});
      count_on_commit(transaction_, "fleet_run_duration_seconds", ended.at(0).real("seconds"));
    }
  }
  announce(transaction_, run_topic(id_));
  if (freed || requeued_ || suites.has_queued_more) announce(transaction_, kWorkTopic);
}

}  // namespace fleet
