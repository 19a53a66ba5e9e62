#include "coordinator/store/results.hpp"

#include <algorithm>

#include "coordinator/db/events.hpp"
#include "coordinator/store/locked_run.hpp"
#include "coordinator/store/suites.hpp"
#include "coordinator/store/timings.hpp"

namespace fleet {
namespace {

void validate(const AttemptReport& report) {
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
  if (is_pass(result.status) &&
      std::ranges::any_of(result.tests, [](const TestResult& test) { return is_failure(test.status); }))
    throw InputError("a suite in which a test failed cannot pass");
  fleet::validate(result.tests);
  fleet::validate(report.recordings);
  if (result.seconds < 0 || result.seconds > 1e9) throw InputError("a cell's seconds must lie from 0 to 1e9");
}

class ShardRecorder {
 public:
  ShardRecorder(Transaction& transaction, std::int64_t agent, const OpenShard& shard)
      : transaction_(transaction),
        agent_(agent),
        shard_(shard),
        run_(transaction, shard.run),
        open_(run_.open_attempts(shard.id)) {}

  bool record(const AttemptReport& report) {
    const auto attempt = std::ranges::find(open_, report.attempt, &OpenAttempt::id);
    if (attempt == open_.end()) return false;
    changed_ = changed_ || !attempt->started || report.result;
    run_.start(*attempt);
    if (report.phase && !transaction_.run("shards.set_phase", {shard_.id, name_of(*report.phase)}).empty()) {
      announce(transaction_, kWorkTopic);
      changed_ = true;
    }
    if (!report.log.empty())
      transaction_.run("attempts.append_log", {attempt->id, report.log_offset, storable(report.log)});
    if (!report.result) return true;

    if (report.machine_fault) {
      run_.fault(*attempt, "machine_fault", *report.result);
      transaction_.run("agents.count_fault", {agent_, shard_.device});
    } else if (report.most_parts > 0) {
      run_.split(*attempt, *report.result, report.most_parts);
    } else {
      run_.report(*attempt, *report.result);
      store_recordings(transaction_, attempt->whole, report.recordings);
    }
    open_.erase(attempt);
    return true;
  }

  void publish() {
    if (changed_) run_.publish();
  }

 private:
  Transaction& transaction_;
  std::int64_t agent_;
  const OpenShard& shard_;
  LockedRun run_;
  std::vector<OpenAttempt> open_;
  bool changed_ = false;
};

}  // namespace

int record_reports(Transaction& transaction, const AgentKey& key, const std::vector<AttemptReport>& reports) {
  for (const AttemptReport& report : reports) validate(report);
  const std::int64_t agent = lock_agent(transaction, key).id;
  int ignored = static_cast<int>(reports.size());
  for (const OpenShard& shard : load_open_shards(transaction, agent)) {
    if (std::ranges::find(reports, shard.token, &AttemptReport::token) == reports.end()) continue;
    ShardRecorder recorder(transaction, agent, shard);
    for (const AttemptReport& report : reports) {
      if (report.token == shard.token && recorder.record(report)) --ignored;
    }
    recorder.publish();
  }
  return ignored;
}

}  // namespace fleet
