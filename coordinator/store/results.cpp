#include "coordinator/store/results.hpp"

#include <algorithm>

#include "coordinator/db/events.hpp"
#include "coordinator/store/quarantines.hpp"
#include "coordinator/store/reuse.hpp"
#include "coordinator/store/second_opinions.hpp"
#include "coordinator/store/suites.hpp"
#include "coordinator/store/timings.hpp"

namespace fleet {
namespace {

void validate_report(const AttemptReport& report) {
  if (report.log_offset < 0 || report.log_offset > kMaxLogBytes - std::ssize(report.log))
    throw InputError("the log is past its limit");
  if (!report.result) return;
  const CellResult& result = *report.result;
  if (!is_final(result.status) || result.status == CellStatus::no_agent || result.status == CellStatus::cancelled) {
    throw InputError("an agent cannot report a cell as " + name_of(result.status));
  }
  if (is_pass(result.status) && result.cases < 1) throw InputError("a cell in which no case ran cannot pass");
  const auto is_slower = [](const BenchmarkResult& each) { return each.verdict == SpeedVerdict::slower; };
  if (is_pass(result.status) && (result.regressed || std::ranges::any_of(result.benchmarks, is_slower)))
    throw InputError("a cell that regressed cannot pass");
  if (is_pass(result.status) && std::ranges::any_of(result.tests, has_failed))
    throw InputError("a suite in which a test failed cannot pass");
  fleet::validate(result.tests);
  fleet::validate(report.recordings);
  result.gpu_seconds.value_or(GpuSeconds{}).for_each_member([](std::string_view /*part*/, double seconds) {
    if (seconds < 0 || seconds > 1e9) throw InputError("a cell's GPU seconds must lie from 0 to 1e9");
  });
  if (result.seconds < 0 || result.seconds > 1e9) throw InputError("a cell's seconds must lie from 0 to 1e9");
}

class ShardRecorder {
 public:
  ShardRecorder(Transaction& transaction, const AgentKey& key, std::int64_t agent, const OpenShard& shard,
                const std::vector<std::int64_t>& attempts)
      : transaction_(transaction),
        key_(key),
        agent_(agent),
        shard_(shard),
        run_(transaction, shard.run),
        open_(run_.open_attempts(shard.id, attempts)) {}

  bool record(const AttemptReport& report) {
    const auto attempt = std::ranges::find(open_, report.attempt, &OpenAttempt::id);
    if (attempt == open_.end()) return false;
    if (!report.handed_back.empty()) {
      run_.release(*attempt, abridged(report.handed_back, 400));
    } else {
      note_progress(*attempt, report);
      if (!report.result) return true;
      is_on_quarantined_device(*attempt) ? run_.release(*attempt, "its device is quarantined")
                                         : end(*attempt, report, *report.result);
    }
    changed_ = true;
    open_.erase(attempt);
    return true;
  }

  void publish() {
    if (changed_) run_.publish();
  }

 private:
  /// Another agent may have the same card.
  bool is_on_quarantined_device(const OpenAttempt& attempt) {
    if (!roster_) roster_ = load_roster(transaction_);
    const AgentStatus* own = roster_->find(run_.pool(), attempt.where.agent);
    const auto is_barred = [&](const std::string& device) { return is_quarantined(*own, device); };
    return own != nullptr && (is_barred(shard_.device) || std::ranges::any_of(shard_.companions, is_barred));
  }

  void note_progress(OpenAttempt& attempt, const AttemptReport& report) {
    changed_ = changed_ || !attempt.started;
    run_.start(attempt);
    if (report.phase && !transaction_.run("shards.set_phase", {shard_.id, report.phase}).empty()) {
      announce(transaction_, session_topic(key_.session));
      changed_ = true;
    }
    if (!report.first_failure.empty()) {
      run_.note_failure(attempt.whole, abridged(report.first_failure, 300));
      changed_ = true;
    }
    if (!report.log.empty())
      transaction_.run("attempts.append_log", {attempt.id, report.log_offset, storable(report.log)});
  }

  void end(const OpenAttempt& attempt, const AttemptReport& report, CellResult result) {
    if (result.gpu_seconds) run_.spend(*result.gpu_seconds, attempt.where.arch);
    if (report.machine_fault) {
      run_.fault(attempt, std::move(result));
      transaction_.run("agents.count_fault", {agent_, shard_.device});
    } else if (report.most_parts > 0 && attempt.dispute && !attempt.is_part()) {
      run_.uphold(attempt, CellStatus::passed, "another card could list its tests");
    } else if (report.most_parts > 0) {
      run_.split(attempt, result, report.most_parts);
    } else if (!weigh_result(transaction_, run_, attempt, result)) {
      run_.report(attempt, std::move(result));
      if (run_.trusted()) store_legacy(transaction_, attempt, report);
      if (report.recordings.empty()) return;
      run_.flush();
      store_recordings(transaction_, attempt.whole, report.recordings);
    }
  }

  Transaction& transaction_;
  const AgentKey& key_;
  std::int64_t agent_;
  const OpenShard& shard_;
  LockedRun run_;
  std::vector<OpenAttempt> open_;
  std::shared_ptr<const Roster> roster_;
  bool changed_ = false;
};

int record(Transaction& transaction, const AgentKey& key, std::int64_t agent,
           const std::vector<AttemptReport>& reports) {
  int ignored = static_cast<int>(reports.size());
  for (const OpenShard& shard : load_open_shards(transaction, agent)) {
    std::vector<std::int64_t> attempts;
    for (const AttemptReport& report : reports) {
      if (report.token == shard.token) attempts.push_back(report.attempt);
    }
    if (attempts.empty()) continue;
    ShardRecorder recorder(transaction, key, agent, shard, attempts);
    for (const AttemptReport& report : reports) {
      if (report.token == shard.token && recorder.record(report)) --ignored;
    }
    recorder.publish();
  }
  return ignored;
}

std::vector<AttemptReport> starts_and_logs_of(const std::vector<AttemptReport>& reports) {
  std::vector<AttemptReport> kept;
  for (const AttemptReport& report : reports) {
    if (report.handed_back.empty())
      kept.push_back({report.token, report.attempt, std::nullopt, report.log_offset, report.log});
  }
  return kept;
}

}  // namespace

int record_reports(Database& database, const AgentKey& key, const ReportBatch& batch, const Actor& actor) {
  for (const AttemptReport& report : batch.reports) validate_report(report);
  for (std::vector<Ailment> convictions;;) {
    try {
      return database.transact([&](Transaction& transaction) {
        if (batch.ailments.empty() && convictions.empty())
          return record(transaction, key, hold_agent(transaction, key).id, batch.reports);
        const LockedAgent agent = lock_agent(transaction, key);
        // No result may come first, since it could bring about a verdict that rests on the ailing device.
        record(transaction, key, agent.id, starts_and_logs_of(batch.reports));
        for (const Ailment& ailment : batch.ailments)
          quarantine_device(transaction, agent.id, agent.profile, ailment, Suspects::running_cells, actor);
        for (const Ailment& ailment : convictions)
          quarantine_device(transaction, agent.id, agent.profile, ailment, Suspects::none, {"coordinator"});
        return record(transaction, key, agent.id, batch.reports);
      });
    } catch (const Conviction& conviction) {
      convictions.push_back(conviction.ailment());
    }
  }
}

}  // namespace fleet
