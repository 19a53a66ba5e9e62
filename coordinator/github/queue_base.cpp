#include "coordinator/github/queue_base.hpp"

#include "coordinator/store/run_reports.hpp"

namespace fleet::github {
namespace {

struct GroupAhead {
  JobSpec spec;
  RunStatus status = RunStatus::queued;
};

std::optional<GroupAhead> find_group(Transaction& transaction, const Repository& repository,
                                     const std::string& commit) {
  const std::optional<Job> job = find_latest_job(transaction, repository, {Trigger::merge_group, commit});
  if (!job) return std::nullopt;
  if (job->run) return GroupAhead{job->spec, load_summary(transaction, *job->run, 0).status};
  return GroupAhead{job->spec, job->ending ? RunStatus::incomplete : RunStatus::queued};
}

}  // namespace

std::string choose_queue_base(Database& database, const Mirror& mirror, const Job& job, const std::string& merged) {
  constexpr int kLongestQueue = 1000;
  std::string commit = job.spec.base_commit;
  for (int place = 0; place < kLongestQueue && commit != merged; ++place) {
    const auto ahead =
        database.transact([&](Transaction& transaction) { return find_group(transaction, job.repository, commit); });
    if (!ahead || mirror.merge_base(commit, merged) == commit) break;
    if (!ahead->spec.accepted_by.empty() || (place == 0 && !job.spec.accepted_by.empty())) {
      if (!is_final(ahead->status)) throw NotYet("the merge group ahead has no verdict yet");
      if (ahead->status == RunStatus::passed) return commit;
    }
    commit = ahead->spec.base_commit;
  }
  return merged;
}

}  // namespace fleet::github
