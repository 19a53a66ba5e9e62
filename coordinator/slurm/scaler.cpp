#include "coordinator/slurm/scaler.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <cmath>
#include <set>

#include "coordinator/db/chores.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/slurm/commands.hpp"
#include "coordinator/store/invitations.hpp"
#include "coordinator/store/queues.hpp"
#include "shared/base/digest.hpp"

namespace fleet::slurm {
namespace {

/// After so many in a row, cells stop waiting for a kind, and it is left alone for a while.
constexpr int kMostFailures = 3;
constexpr double kRestSeconds = 600;
/// An sbatch that fails or never answers may yet have queued its job, which then shows within this time.
constexpr double kSecondsToAppear = 60;

struct Wanted {
  int agents = 0;
  int cells = 0;
};

/// One look at one kind of agent.
class Round {
 public:
  Round(Database& database, const Settings& settings, const Kind& kind,
        std::optional<std::map<std::string, QueuedJob>>& queue, const std::stop_token& stop)
      : database_(database), settings_(settings), kind_(kind), pool_(kind.profile.pool), queue_(queue), stop_(stop) {}

  void play() {
    database_.run("slurm.offer", {pool_, kind_.profile.name, json_param(kind_.profile)});
    const Wanted wanted = database_.transact([&](Transaction& transaction) { return count_wanted(transaction); });
    try {
      for (const Row& job : database_.run("slurm.jobs", {pool_, kind_.name})) follow(job, wanted);
      const int more = std::min(wanted.agents - starting_, kind_.max_agents - alive_);
      for (int started = 0; started < more && may_start(); ++started) start_one();
    } catch (const CommandError& error) {
      fail(error.what());
    }
    tell();
  }

 private:
  /// Beyond those that are serving the same cells already.
  Wanted count_wanted(Transaction& transaction) const {
    const std::vector<WaitingQueue> queues = load_waiting_queues(transaction);
    if (queues.empty()) return {};
    const auto roster = load_roster(transaction);
    double seconds = 0;
    std::map<std::int64_t, int> shards_of_runs;
    std::set<std::string> serving;
    Wanted wanted;
    for (const WaitingQueue& queue : queues) {
      const AgentStatus* first = queue.pool == pool_ ? find_expected(queue.demand, roster->pool(pool_)) : nullptr;
      if (first == nullptr || first->profile.name != kind_.profile.name) continue;
      seconds += queue.seconds * queue.pace;
      wanted.cells += queue.cells;
      int& shards = shards_of_runs[queue.run];
      shards = std::min(shards + queue.cells,
                        queue.parallel_jobs.value_or(shards + queue.cells + queue.open_shards) - queue.open_shards);
      const auto candidates = roster->candidates(pool_, queue.demand);
      for (const Candidate& candidate : *candidates) serving.insert(candidate.site.agent);
    }
    double most = 0;
    for (const auto& [run, shards] : shards_of_runs) most += shards;
    const double needed = std::max(1.0, std::ceil(seconds / kind_.seconds_per_agent));
    wanted.agents = static_cast<int>(std::min(most, needed - static_cast<double>(serving.size())));
    return wanted;
  }

  void follow(const Row& job, const Wanted& wanted) {
    const std::string& agent = job.text("agent");
    const bool has_enrolled = job.boolean("has_enrolled");
    if (!queue_) queue_ = list_jobs(stop_);
    const auto listed = queue_->find(agent);
    if (job.boolean("has_worked")) database_.run("slurm.forget_failure", {pool_, kind_.name, job.real("age")});
    if (listed == queue_->end()) return note_end(job, wanted);
    if (!has_enrolled) {
      const QueuedJob& queued = listed->second;
      const bool is_overdue = job.real("age") > kind_.max_pending_seconds;
      news_ = fmt::format("Slurm job {} is {}", queued.id,
                          queued.is_pending ? "pending (" + queued.reason + ")" : "starting");
      if (is_overdue || (queued.is_pending && wanted.cells == 0)) {
        cancel_job(queued.id, stop_);
        forget(agent);
        if (is_overdue) fail(fmt::format("after {:g} s, {}", kind_.max_pending_seconds, news_), kMostFailures);
        news_.clear();
        return;
      }
    }
    ++alive_;
    starting_ += has_enrolled ? 0 : 1;
  }

  void note_end(const Row& job, const Wanted& wanted) {
    const SqlText& id = job.field("job");
    if (id || job.real("age") > kSecondsToAppear) forget(job.text("agent"));
    if (!id) return;
    if (!job.boolean("has_enrolled")) {
      const auto output = default_output(kind_, job.text("agent"));
      fail(fmt::format("Slurm job {} ended before its agent enrolled; {}", *id,
                       output ? *output + " on its node has the cause"
                              : "its output has the cause, or is missing since the node cannot write there"));
    } else if (!job.boolean("has_worked") && wanted.agents > 0) {
      fail(fmt::format("the agent of Slurm job {} could run none of the cells that wait", *id));
    }
  }

  void start_one() {
    const std::string agent = kind_.name + "-" + random_hex(4);
    const std::string invitation = database_.transact([&](Transaction& transaction) {
      transaction.run("slurm.add_job", {agent, pool_, kind_.name});
      return invite_agent(transaction,
                          {pool_, agent, std::min((kind_.max_pending_seconds / 3600) + 1, kLongestInvitationHours)},
                          {"slurm"});
    });
    const std::int64_t id = submit_job(kind_, agent, job_script(settings_, kind_, invitation), stop_);
    database_.run("slurm.number_job", {agent, id});
    news_ = fmt::format("Slurm job {} is submitted", id);
    spdlog::info("{} for agent {}", news_, agent);
    ++starting_;
  }

  void forget(const std::string& agent) {
    database_.transact([&](Transaction& transaction) {
      transaction.run("tokens.revoke_agent", {pool_, agent});
      transaction.run("slurm.end_job", {agent});
    });
  }

  void fail(const std::string& cause, int failures = 1) {
    spdlog::warn("cannot start {}: {}", kind_.profile.name, printable(cause));
    database_.run("slurm.fail", {pool_, kind_.name, cause, failures});
  }

  bool may_start() {
    const Rows failure = database_.run("slurm.failure", {pool_, kind_.name});
    if (failure.empty()) return true;
    const int failures = failure.front().count("failures");
    return failures < kMostFailures && failure.front().real("age") > settings_.poll.count() * failures;
  }

  void tell() {
    bool is_expected = true;
    database_.run("slurm.forget_failure", {pool_, kind_.name, kRestSeconds});
    for (const Row& failure : database_.run("slurm.failure", {pool_, kind_.name})) {
      if (starting_ > 0) break;
      news_ = failure.text("cause");
      is_expected = failure.count("failures") < kMostFailures;
    }
    database_.run("slurm.tell", {pool_, kind_.profile.name, news_, is_expected});
  }

  Database& database_;
  const Settings& settings_;
  const Kind& kind_;
  const std::string& pool_;
  /// Read when first needed, and shared by all kinds.
  std::optional<std::map<std::string, QueuedJob>>& queue_;
  const std::stop_token& stop_;
  int alive_ = 0;
  int starting_ = 0;
  std::string news_;
};

}  // namespace

std::jthread start_scaler(Database& database, const Settings& settings) {
  const auto scale = [&](const std::stop_token& stop) {
    try_exclusively(database, "slurm", [&] {
      std::optional<std::map<std::string, QueuedJob>> queue;
      for (const Kind& kind : settings.kinds) Round(database, settings, kind, queue, stop).play();
      return true;
    });
  };
  scale({});  // So that the first run finds the arches enrolled.
  return start_chore("start agents through Slurm", settings.poll, scale);
}

}  // namespace fleet::slurm
