#include "coordinator/github/scope.hpp"

#include <algorithm>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/github/announce.hpp"
#include "coordinator/store/audit.hpp"
#include "coordinator/store/locked_run.hpp"
#include "coordinator/store/run_reports.hpp"
#include "shared/report/wording.hpp"

namespace fleet::github {
namespace {

Rows find_consent(Transaction& transaction, const Repository& repository, std::int64_t pull, const std::string& commit,
                  const char* kind) {
  return transaction.run("github.find_consent", {repository.id, pull, commit, kind});
}

const Rules& rules_of(const Settings& settings, const Repository& repository) {
  const Rules* rules = settings.rules_for(repository.name);
  if (rules == nullptr) throw std::logic_error("the repository is not served");
  return *rules;
}

}  // namespace

Scope::Scope(Transaction& transaction, const Settings& settings, Repository repository, JobSpec current)
    : transaction_(transaction),
      settings_(settings),
      repository_(std::move(repository)),
      current_(std::move(current)),
      latest_(find_latest_job(transaction, repository_, current_)) {
  current_.quick = std::ranges::count(rules_of(settings, repository_).quick, current_.trigger) > 0;
  if (current_.trigger == Trigger::pull_request)
    current_.accepted_by = find_acceptance(transaction, repository_, current_.pull, current_.commit).by;
}

Job* Scope::current_job() {
  const bool is_current =
      latest_ && latest_->spec.commit == current_.commit && latest_->spec.base_branch == current_.base_branch;
  return is_current ? &*latest_ : nullptr;
}

void Scope::ensure_job() {
  if (const Job* job = current_job(); job == nullptr || job->superseded) start_job("");
}

void Scope::start_job(const std::string& requested_by, bool thorough) {
  Job job{.spec = current_};
  job.spec.requested_by = requested_by;
  job.spec.quick = job.spec.quick && !thorough;
  job.spec.thorough = thorough;
  add(std::move(job));
}

void Scope::rerun(const std::string& requested_by) {
  Job job{.spec = current_};
  job.spec.requested_by = requested_by;
  if (const Job* earlier = current_job()) {
    job.spec.quick = earlier->spec.quick && current_.quick;
    job.spec.thorough = earlier->spec.thorough;
    if (earlier->spec.trusted == current_.trusted && earlier->spec.quick == job.spec.quick)
      job.spec.rerun_of = earlier->run ? earlier->run : earlier->spec.rerun_of;
    job.notes = earlier->notes.of_run();
  }
  add(std::move(job));
}

bool Scope::cancel(const std::string& why, bool superseded) {
  if (!latest_ || latest_->announced == CheckStatus::completed) return false;
  Job& job = *latest_;
  bool was_under_way = true;
  if (job.run) {
    LockedRun run(transaction_, *job.run);
    was_under_way = !run.finished();
    run.cancel(why);
    run.publish();
  } else {
    job.ending = {Ending::Kind::cancelled, why};
  }
  job.superseded = superseded && was_under_way;
  announce_job(transaction_, settings_, job);
  return was_under_way;
}

bool Scope::cancel_for(const std::string& login) {
  if (!cancel("cancelled by " + login, false)) return false;
  audit(transaction_, {"github:" + login}, "commit.cancel", repository_.name + " " + current_.commit);
  return true;
}

void Scope::close() {
  if (latest_) return;
  Job mark{.repository = repository_,
           .spec = current_,
           .ending = Ending{Ending::Kind::cancelled},
           .announced = CheckStatus::completed};
  insert_job(transaction_, mark);
  save_job(transaction_, mark);
}

void Scope::approve(const std::string& login) {
  transaction_.run("github.consent", {repository_.id, current_.pull, current_.commit, "approve", login});
  audit(transaction_, {"github:" + login}, "commit.approve", repository_.name + " " + current_.commit);
  const Job* job = current_job();
  if (job == nullptr || job->is_barred()) return start_job(login);
  // It was approved before, and may have been cancelled since.
  const bool is_unanswered = job->ending
                                 ? job->ending->kind == Ending::Kind::cancelled
                                 : job->run && load_summary(transaction_, *job->run, 0).status == RunStatus::incomplete;
  if (is_unanswered) rerun(login);
}

bool Scope::accept(const std::string& login) {
  Job* job = current_job();
  const std::optional<std::int64_t> own_run = job != nullptr ? job->run : std::nullopt;
  Acceptance acceptance{login, find_acceptance(transaction_, repository_, current_.pull, current_.commit).regressions};
  if (own_run) add_regressions(acceptance.regressions, regressions_of(transaction_, *own_run));
  for (const Row& group : transaction_.run("jobs.latest_group_run", {repository_.id, current_.pull, current_.commit}))
    add_regressions(acceptance.regressions, regressions_of(transaction_, group.integer("run")));
  if (acceptance.regressions.empty()) return false;
  transaction_.run("github.accept",
                   {repository_.id, current_.pull, current_.commit, login, json_param(acceptance.regressions)});
  audit(transaction_, {"github:" + login}, "commit.accept", repository_.name + " " + current_.commit);
  current_.accepted_by = login;
  if (!own_run) return true;
  LockedRun run(transaction_, *own_run);
  const bool has_changed = run.accept(acceptance);
  run.publish();
  // Annotations cannot be taken back, so the same run gets a new check.
  if (has_changed && job->announced == CheckStatus::completed)
    add({.spec = job->spec, .run = own_run, .notes = job->notes.of_run()});
  return true;
}

void Scope::add(Job job) {
  const bool is_repeat = current_job() != nullptr;
  cancel(is_repeat ? "it was started again" : "superseded by " + short_commit(current_.commit), true);
  job.repository = repository_;
  if (!job.run) job.ending = find_bar();
  insert_job(transaction_, job);
  announce_job(transaction_, settings_, job);
  latest_ = std::move(job);
}

/// Every job passes through here, whatever asked for it. Putting a commit in the merge queue takes write access.
std::optional<Ending> Scope::find_bar() const {
  if (current_.trusted) return std::nullopt;
  if (current_.outsider == Outsider::fork && !rules_of(settings_, repository_).forks)
    return Ending{Ending::Kind::forbidden};
  const bool is_approved = current_.trigger == Trigger::merge_group ||
                           !find_consent(transaction_, repository_, current_.pull, current_.commit, "approve").empty();
  return is_approved ? std::nullopt : std::optional(Ending{Ending::Kind::needs_approval});
}

Acceptance find_acceptance(Transaction& transaction, const Repository& repository, std::int64_t pull,
                           const std::string& commit) {
  const Rows rows = find_consent(transaction, repository, pull, commit, "accept");
  if (rows.empty()) return {};
  return {rows.front().text("login"), json_column<Regressions>(rows.front(), "accepted")};
}

}  // namespace fleet::github
