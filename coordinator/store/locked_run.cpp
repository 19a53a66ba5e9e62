#include "coordinator/store/locked_run.hpp"

#include <fmt/core.h>

#include "coordinator/db/counters.hpp"
#include "coordinator/db/events.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/harms.hpp"
#include "coordinator/store/quarantines.hpp"
#include "coordinator/store/run_reports.hpp"
#include "coordinator/store/stages.hpp"
#include "coordinator/store/suite_runs.hpp"
#include "coordinator/store/suites.hpp"
#include "coordinator/store/untested.hpp"
#include "coordinator/store/wrong_results.hpp"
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

bool is_accepted(Transaction& transaction, std::int64_t cell, const CellResult& result) {
  return are_accepted(result, json_column<Regressions>(transaction.run("cells.accepted", {cell}).at(0), "regressions"));
}

std::string excuse_by(const std::string& name) {
  return "accepted by " + name;
}

template <typename T>
bool is_blank(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return false;
  } else if constexpr (std::ranges::range<T>) {
    return value.empty();
  } else {
    return !static_cast<bool>(value);
  }
}

/// Most members of most results are blank, and a reader takes a missing one for that.
std::string without_blanks(const CellResult& result) {
  Json json = Json::object();
  result.for_each_member([&](std::string_view name, const auto& member) {
    if (!is_blank(member)) json[std::string(name)] = member;
  });
  return dump_json(json);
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

std::vector<OpenAttempt> LockedRun::open_attempts(std::int64_t shard,
                                                  const std::optional<std::vector<std::int64_t>>& only) {
  touched_shards_.insert(shard);
  std::vector<OpenAttempt> attempts;
  for (const Row& row : transaction_.run("attempts.open_in_shard", {shard, only})) {
    attempts.push_back({row.integer("id"), row.integer("cell"), row.integer("whole"), row.boolean("started"),
                        attempts.empty() ? json_column<Whereabouts>(row, "whereabouts") : attempts.front().where,
                        row.field("faults") ? json_column<Faults>(row, "faults") : Faults{}, row.real("estimate"),
                        json_column<std::optional<Dispute>>(row, "dispute"), row.boolean("only_times")});
  }
  return attempts;
}

LockedRun::Progress& LockedRun::progress_of(const OpenAttempt& attempt) {
  if (attempt.where.agent != progress_where_.agent || attempt.where.device != progress_where_.device) {
    flush();
    progress_where_ = attempt.where;
  }
  const auto known = std::find_if(progress_.rbegin(), progress_.rend(),
                                  [&](const Progress& each) { return each.attempt == attempt.id; });
  return known != progress_.rend() ? *known : progress_.emplace_back(Progress{attempt.id, attempt.cell});
}

void LockedRun::flush() {
  if (progress_.empty()) return;
  Strings items;
  for (const Progress& each : std::exchange(progress_, {})) {
    items.push_back(fmt::format(R"({{"attempt":{},"cell":{},"starts":{},"result":{}}})", each.attempt, each.cell,
                                each.starts, each.result));
  }
  // A stranger's code says nothing of how long a cell takes.
  transaction_.run("attempts.progress", {"[" + join(items, ",") + "]", revision(), json_param(progress_where_),
                                         trusted() ? std::optional(project()) : std::nullopt});
}

void LockedRun::start(OpenAttempt& attempt) {
  if (!std::exchange(attempt.started, true)) progress_of(attempt).starts = true;
}

void LockedRun::end(const OpenAttempt& attempt, AttemptEnd outcome, const std::string& detail) {
  flush();
  transaction_.run("attempts.end", {attempt.id, outcome, detail});
}

void LockedRun::report(const OpenAttempt& attempt, CellResult result) {
  count_on_commit(transaction_, "fleet_cell_duration_seconds", result.seconds, {{"arch", attempt.where.arch}});
  if (!is_pass(result.status))
    log_on_commit(transaction_, {id_, attempt.id},
                  fmt::format("{} on {}", name_of(result.status), attempt.where.agent));
  spent_seconds_ += result.seconds;
  spent_estimate_ += result.reused_from ? 0 : attempt.estimate;
  store_tests(transaction_, *this, attempt, result);
  if (row_.boolean("has_wrong_results")) recall_wrong_result(transaction_, attempt.cell, attempt.where, result);
  if (!attempt.is_part()) conclude(attempt.cell, attempt.where.arch, result);
  progress_of(attempt).result = without_blanks(result);
}

void LockedRun::spend(const GpuSeconds& seconds, const std::string& arch) {
  if (!gpu_seconds_) gpu_seconds_ = json_column<GpuSeconds>(row_, "gpu_seconds");
  *gpu_seconds_ += seconds;
  seconds.for_each_member([&](std::string_view part, double value) {
    count_on_commit(transaction_, "fleet_gpu_seconds_total", value, {{"arch", arch}, {"part", std::string(part)}});
  });
}

void LockedRun::note_failure(std::int64_t cell, const std::string& test) {
  if (row_.text("first_failure").empty()) transaction_.run("runs.note_failure", {id_, cell, test});
}

void LockedRun::conclude(std::int64_t cell, const std::string& arch, CellResult& result) {
  weigh_coverage(transaction_, cell, arch, result);
  result.excuse.clear();
  if (excuses(result)) result.excuse = "the base fails too";
  if (result.regressed && is_accepted(transaction_, cell, result)) result.excuse = excuse_by(row_.text("accepted_by"));
  count_settled(result.status, 1);
  if (is_failure(result.status) && result.excuse.empty()) note_failure(cell, "");
  if (result.reused_from) count_on_commit(transaction_, "fleet_reused_cells_total", 1);
  if (result.missed_by_reuse > 0) count_on_commit(transaction_, "fleet_reuse_misses_total", result.missed_by_reuse);
  record_wrong_result(transaction_, cell, result);
  const std::string failed_case =
      is_failure(result.status) && result.failure && result.failed_cases > 0 ? result.failure->case_id : "";
  if (!failed_case.empty() && failed_case.size() <= kLongestCaseId && trusted())
    transaction_.run("cells.record_failed_case", {cell, project(), storable(failed_case)});
}

void LockedRun::split(const OpenAttempt& attempt, const CellResult& listing, int most_parts) {
  if (attempt.is_part()) throw InputError("a part cannot be split");
  end(attempt, AttemptEnd::reported, "listed " + count_of(listing.tests.size(), "test"));
  split_suite(transaction_, *this, attempt.cell, listing, most_parts);
  offers_work_ = true;
}

void LockedRun::fault(const OpenAttempt& attempt, CellResult cause, Harm harm, bool was_alone) {
  const AttemptEnd outcome = harm == Harm::agent ? AttemptEnd::lost : AttemptEnd::machine_fault;
  end(attempt, outcome, cause.reason);
  count_on_commit(transaction_, "fleet_device_faults_total", 1, {{"arch", attempt.where.arch}});
  log_on_commit(transaction_, {id_, attempt.id},
                fmt::format("{} on {} {}: {}", name_of(outcome), attempt.where.agent, attempt.where.device,
                            abridged(cause.reason, 400)));
  const Reckoning reckoning =
      reckon_fault(transaction_, *this, attempt, {attempt.where.agent, attempt.where.device, harm, was_alone});
  transaction_.run("cells.requeue", {attempt.cell, revision(), json_param(reckoning.faults), harm == Harm::agent});
  offers_work_ = true;
  if (reckoning.fate == Fate::retry) return;
  if (attempt.dispute)
    return uphold(attempt.cell, attempt.whole, *attempt.dispute,
                  "no other card could say whether it shares this failure");

  cause.status = reckoning.fate == Fate::blame ? CellStatus::failed : CellStatus::error;
  if (reckoning.fate == Fate::error) {
    cause.reason += fmt::format(" (on {}, the last of {} tries)", attempt.where.agent, reckoning.faults.size());
  } else {
    const char* why =
        reckoning.fate == Fate::blame ? "it took down whatever it ran on" : "every device went down under its run";
    cause.reason =
        fmt::format("it was stopped, since {} ({}); the last time, {}", why, reckoning.victims, cause.reason);
  }
  transaction_.run("cells.settle", {attempt.cell, revision(), json_param(cause)});
  count_settled(cause.status, attempt.is_part() ? 0 : 1);
  if (reckoning.fate == Fate::error) return;
  const CellResult spared{CellStatus::cancelled, "another cell of its op was stopped for taking devices down"};
  count_settled(spared.status,
                count_whole(transaction_.run("cells.settle_op", {attempt.cell, revision(), json_param(spared)})));
  release_victims(transaction_, id_, reckoning.culprits);
}

void LockedRun::release(const OpenAttempt& attempt, const std::string& why, bool was_lost) {
  end(attempt, AttemptEnd::released, why);
  transaction_.run("cells.requeue", {attempt.cell, revision(), json_param(attempt.faults), was_lost});
  offers_work_ = true;
}

void LockedRun::compare(const OpenAttempt& attempt, CellStatus status, const Dispute& dispute) {
  end(attempt, AttemptEnd::compared, name_of(status));
  transaction_.run("disputes.send_to_witness",
                   {attempt.cell, revision(), json_param(dispute.next_witness()), json_param(dispute)});
  offers_work_ = true;
}

void LockedRun::uphold(const OpenAttempt& attempt, CellStatus status, const std::string& note) {
  end(attempt, AttemptEnd::compared, name_of(status));
  if (attempt.dispute) uphold(attempt.cell, attempt.whole, *attempt.dispute, note);
}

void LockedRun::uphold(std::int64_t cell, std::int64_t whole, Dispute dispute, const std::string& note) {
  CellResult& failure = dispute.failure;
  failure.notes.push_back(note);
  store_tests(transaction_, *this, {.cell = cell, .whole = whole, .where = dispute.where}, failure);
  if (cell == whole) conclude(cell, dispute.where.arch, failure);
  transaction_.run("disputes.uphold",
                   {cell, revision(), json_param(failure), json_param(dispute.where), dispute.attempt});
}

void LockedRun::discard_work_of(const Site& site, const std::string& card, const std::string& why) {
  flush();
  for (const Row& row : transaction_.run("disputes.drop", {id_, revision(), site.agent, site.device, why}))
    touched_shards_.insert(row.integer("shard"));
  transaction_.run("quarantines.discard_results", {id_, revision(), site.agent, site.device, why, card});
  transaction_.run("quarantines.discard_carried", {id_, revision()});
  touched_shards_.merge(close_stages(transaction_, *this));
  offers_work_ = true;
}

void LockedRun::give_up_on_queue(int queue, const Demand& demand, const std::string& why) {
  if (demand.witness) {
    for (const Row& row : transaction_.run("disputes.waiting", {id_, queue})) {
      uphold(row.integer("id"), row.integer("whole"), json_column<Dispute>(row, "dispute"),
             "it was not compared with another card to the end, since one of them left");
    }
    return;
  }
  const CellResult result{CellStatus::no_agent, why};
  count_settled(result.status,
                count_whole(transaction_.run("cells.settle_queue", {id_, revision(), json_param(result), queue})));
}

void LockedRun::cancel(const std::string& why) {
  for (const Row& row : transaction_.run("shards.open_in_run", {id_})) touched_shards_.insert(row.integer("id"));
  transaction_.run("attempts.release_run", {id_, why});
  const CellResult result{CellStatus::cancelled, why};
  count_settled(result.status,
                count_whole(transaction_.run("cells.settle_rest", {id_, revision(), json_param(result)})));
}

bool LockedRun::accept(const Acceptance& acceptance) {
  transaction_.run("runs.accept", {id_, acceptance.by, json_param(acceptance.regressions)});
  for (const Row& row : transaction_.run("cells.blocking_regressions", {id_})) {
    if (!is_accepted(transaction_, row.integer("id"), json_column<CellResult>(row, "result"))) continue;
    transaction_.run("cells.excuse", {row.integer("id"), revision(), excuse_by(acceptance.by)});
    accepted_ = true;
  }
  return accepted_;
}

void LockedRun::count_settled(CellStatus status, std::size_t cells) {
  count_on_commit(transaction_, "fleet_cells_total", static_cast<double>(cells), {{"status", name_of(status)}});
}

void LockedRun::give_verdict() {
  std::vector<CellGroup> groups;
  for (const Row& row : transaction_.run("cells.groups", {id_})) {
    groups.push_back({row.text("op"), row.named<CellStatus>("status"), row.boolean("optional"),
                      row.boolean("is_excused"), row.boolean("regressed"),
                      static_cast<std::size_t>(row.integer("cells"))});
  }
  Verdict verdict = decide_verdict_of_groups(groups);
  Strings unknown;
  for (const Row& row : transaction_.run("suite_runs.unknown_tests", {id_})) unknown.push_back(row.text("name"));
  if (verdict.status == RunStatus::passed && !unknown.empty())
    verdict = {RunStatus::incomplete, "no suite has a test called " + some_of(unknown)};
  if (!finished()) record_untested(transaction_, *this);
  const Rows ended = transaction_.run("runs.finish", {id_, verdict.status, verdict.reason});
  log_on_commit(transaction_, {id_}, "the verdict is " + name_of(verdict.status));
  if (finished()) return;
  count_on_commit(transaction_, "fleet_runs_total", 1, {{"status", name_of(verdict.status)}});
  count_on_commit(transaction_, "fleet_run_duration_seconds", ended.at(0).real("seconds"));
}

bool LockedRun::conclude_suites() {
  AdvancedSuites suites = advance_suites(transaction_, *this);
  for (auto& [cell, arch, result] : suites.results) {
    conclude(cell, arch, result);
    transaction_.run("cells.settle", {cell, revision(), json_param(result)});
    if (is_pass(result.status) && trusted() && !result.reused_from)
      transaction_.run("cells.record_duration", {cell, project(), result.seconds});
  }
  offers_work_ = offers_work_ || suites.has_queued_more;
  return !suites.results.empty();
}

bool LockedRun::advance_stages() {
  const OpenedStages opened = open_stages(transaction_, *this);
  for (const auto& [queue, result] : opened.halted) {
    count_settled(result.status,
                  count_whole(transaction_.run("cells.settle_queue", {id_, revision(), json_param(result), queue})));
  }
  offers_work_ = offers_work_ || opened.any;
  return opened.any;
}

Row LockedRun::revise() {
  const std::vector<std::int64_t> shards(touched_shards_.begin(), touched_shards_.end());
  Rows rows = transaction_.run(
      "runs.revise", {id_, revision(), std::exchange(spent_seconds_, 0), std::exchange(spent_estimate_, 0), shards,
                      run_topic(id_), session_topic(""), json_param(gpu_seconds_)});
  offers_work_ = offers_work_ || (rows.at(0).boolean("has_closed") && parallel_jobs());
  return std::move(rows.front());
}

void LockedRun::publish() {
  if (finished() && !accepted_) return;
  flush();
  Row standing = revise();
  if (standing.boolean("awaits_parts") && conclude_suites()) standing = revise();
  while (standing.boolean("has_blocked") && standing.boolean("unfinished") && advance_stages()) standing = revise();
  if (!standing.boolean("unfinished")) give_verdict();
  if (offers_work_) announce(transaction_, kWorkTopic);
}

}  // namespace fleet
