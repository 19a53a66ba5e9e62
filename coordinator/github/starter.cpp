#include "coordinator/github/starter.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "coordinator/github/announce.hpp"
#include "coordinator/github/preparation.hpp"
#include "coordinator/github/queue_base.hpp"
#include "coordinator/github/scope.hpp"
#include "coordinator/store/locked_run.hpp"
#include "coordinator/store/run_reports.hpp"
#include "coordinator/store/submissions.hpp"
#include "shared/base/names.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet::github {
namespace {

constexpr int kMostStartFailures = 5;

Acceptance acceptance_for(Transaction& transaction, const Job& job) {
  if (job.spec.trigger == Trigger::pull_request)
    return find_acceptance(transaction, job.repository, job.spec.pull, job.spec.commit);
  if (!job.run || job.spec.accepted_by.empty()) return {};
  // Against anything but its parent, a group shows the regressions of other pull requests too.
  const std::optional<BaseChoice> base = load_summary(transaction, *job.run, 0).base;
  return base && base->commit == job.spec.base_commit ? Acceptance{job.spec.accepted_by, job.spec.accepted}
                                                      : Acceptance{};
}

/// Fetching takes time, in which the job may have been cancelled.
void settle(const Context& context, std::int64_t id, const std::function<void(Transaction&, Job&)>& change) {
  context.database.transact([&](Transaction& transaction) {
    Job job = load_job(transaction, id);
    if (!job.is_starting()) return;
    change(transaction, job);
    const Acceptance acceptance = acceptance_for(transaction, job);
    if (job.run && !acceptance.by.empty()) {
      LockedRun run(transaction, *job.run);
      run.accept(acceptance);
      run.publish();
    }
    announce_job(transaction, context.settings, job);
  });
}

void end(const Context& context, std::int64_t id, const Ending& ending) {
  settle(context, id, [&](Transaction& /*transaction*/, Job& job) {
    job.ending = {ending.kind, storable(ending.detail), ending.config};
  });
}

Submitter submitter_of(const Context& context, const Job& job) {
  return {"github:" + (job.spec.requested_by.empty() ? name_of(job.spec.trigger) : job.spec.requested_by),
          context.no_agent_timeout, job.repository.name, job.spec.author.empty() ? "" : "github:" + job.spec.author};
}

/// False if that run has nothing to run again, and so the whole of it is wanted.
bool try_to_rerun(const Context& context, std::int64_t id, std::int64_t earlier) {
  try {
    settle(context, id, [&](Transaction& transaction, Job& job) {
      job.run = submit_rerun(transaction, earlier, {}, submitter_of(context, job));
    });
    return true;
  } catch (const HttpError&) {
    return false;
  }
}

void start(const Context& context, const Job& waiting) {
  const Rules* rules = context.settings.rules_for(waiting.repository.name);
  if (rules == nullptr) throw InputError("the repository is no longer served");
  if (waiting.spec.rerun_of && try_to_rerun(context, waiting.id, *waiting.spec.rerun_of)) return;
  const Preparation prepared = prepare_run(context, *rules, waiting);
  settle(context, waiting.id, [&](Transaction& transaction, Job& job) {
    job.notes.refusal = std::exchange(job.notes, prepared.notes).refusal;
    if (!prepared.request) {
      job.ending = {Ending::Kind::untouched};
      return;
    }
    try {
      job.run = submit_run(transaction, *prepared.request, submitter_of(context, job));
    } catch (const InputError& error) {
      throw BadConfig(prepared.request->source.folder + prepared.request->config, error.what());
    }
  });
}

/// GitHub can refuse a token in its first seconds, so that of the next try is made before the pause.
void renew_token(Client& client, const Repository& repository) {
  client.forget_token(repository);
  try {
    client.token_for(repository);
  } catch (const CallError& error) {
    spdlog::debug("no new token for {} yet: {}", repository.name, printable(error.what()));
  }
}

bool try_to_start(const Context& context, std::int64_t id) {
  const Job job = context.database.transact(load_job, id);
  if (!job.is_starting()) return false;
  try {
    start(context, job);
  } catch (const Stopped&) {
    throw;
  } catch (const NotYet&) {
    context.database.run("jobs.postpone", {id, 0, context.settings.retry_interval.count()});
  } catch (const BadConfig& error) {
    end(context, id, {Ending::Kind::bad_config, error.what(), error.path()});
  } catch (const InputError& error) {
    end(context, id, {Ending::Kind::broken, error.what()});
  } catch (const std::exception& error) {
    spdlog::warn("cannot start {} of {}: {}", job.spec.commit, job.repository.name, printable(error.what()));
    renew_token(context.client, job.repository);
    const Retry retry = plan_retry(context.settings, error, job.attempts);
    context.database.run("jobs.postpone", {id, retry.failures, retry.delay.count()});
    if (job.attempts + retry.failures >= kMostStartFailures) end(context, id, {Ending::Kind::broken, error.what()});
  }
  return true;
}

}  // namespace

bool start_next_job(const Context& context) {
  const Rows due = context.database.run("jobs.to_start");
  return std::ranges::any_of(due, [&](const Row& row) {
    return try_exclusively(context.database, "job " + row.text("id"),
                           [&] { return try_to_start(context, row.integer("id")); });
  });
}

}  // namespace fleet::github
