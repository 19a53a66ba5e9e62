#include "coordinator/github/handlers.hpp"

#include <fmt/core.h>

#include "coordinator/github/announce.hpp"
#include "coordinator/github/commands.hpp"
#include "coordinator/github/outbox.hpp"
#include "coordinator/github/tips.hpp"
#include "shared/base/glob.hpp"
#include "shared/base/json.hpp"

namespace fleet::github {
namespace {

Reaction nothing(const std::string& why) {
  return [why](Transaction& /*transaction*/) { return Handling{why}; };
}

/// "Re-run failed checks" arrives as "Re-run all checks" does, and must not pass by testing less than what failed.
Strings command_to_repeat(const Job* job) {
  return job != nullptr && job->spec.thorough ? Strings{"run", "thorough"} : Strings{"run"};
}

/// Each reaction takes a copy of it along.
class Handler {
 public:
  Handler(const Context& context, const Rules& rules, const Event& event, bool is_last_look)
      : context_(context), rules_(rules), event_(event), is_last_look_(is_last_look) {}

  Reaction on_pull_request() const {
    const PullRequest pull = read_pull_request(context_.client, rules_, event_.repository, event_.pull);
    return [*this, pull](Transaction& transaction) {
      Scope scope = open(transaction, pull.spec);
      transaction.run("jobs.set_closed", {event_.repository.id, pull.spec.scope(), !pull.is_open});
      const bool is_wanted =
          matches_any_glob(rules_.pull_request_bases, pull.spec.base_branch) && (rules_.drafts || !pull.is_draft);
      if (pull.is_open && is_wanted) {
        scope.ensure_job();
      } else if (!pull.is_open || scope.current_job() == nullptr) {
        scope.cancel(pull.is_open ? "the pull request has changed" : "the pull request was closed", true);
      }
      return Handling{pull.is_open && is_wanted ? "its head has a job" : "closed or filtered out",
                      is_unknown(transaction, pull.spec.commit)};
    };
  }

  Reaction on_push() const {
    const bool is_wanted = rules_.branches ? matches_any_glob(*rules_.branches, event_.branch)
                                           : event_.branch == event_.repository.default_branch;
    if (!is_wanted) return nothing("the branch is filtered out");
    JobSpec tip{Trigger::push, read_branch(context_.client, event_.repository, event_.branch), event_.branch};
    if (!tip.commit.empty() && event_.branch != event_.repository.default_branch) {
      // Only the tip's own event says who pushed it.
      if (tip.commit != event_.commit) {
        return [*this, tip](Transaction& transaction) {
          return Handling{"another push made its tip", is_unknown(transaction, tip.commit)};
        };
      }
      if (is_push_of_bot(context_.client, rules_, event_)) tip.distrust(Outsider::bot);
    }
    return [*this, tip](Transaction& transaction) {
      Scope scope = open(transaction, tip);
      tip.commit.empty() ? static_cast<void>(scope.cancel("the branch was deleted", true)) : scope.ensure_job();
      return Handling{tip.commit.empty() ? "the branch is gone" : "its tip has a job",
                      is_unknown(transaction, tip.commit)};
    };
  }

  Reaction on_nightly() const {
    const std::string& branch = event_.repository.default_branch;
    const JobSpec tip{Trigger::nightly, read_branch(context_.client, event_.repository, branch), branch};
    if (tip.commit.empty()) return nothing("the repository has no default branch");
    return [*this, tip](Transaction& transaction) {
      open(transaction, tip).start_job("");
      return Handling{"started"};
    };
  }

  Reaction on_group_made() const {
    if (!matches_any_glob(rules_.pull_request_bases, event_.base_branch)) return nothing("the base is filtered out");
    if (read_branch(context_.client, event_.repository, event_.branch) != event_.commit)
      return [](Transaction& /*transaction*/) { return Handling{"the group is not in the queue", true}; };
    return [*this, found = read_group(group())](Transaction& transaction) {
      if (found.is_in_doubt && !transaction.run("deliveries.find_waiting_group", {event_.base_commit}).empty())
        return Handling{.outcome = "the group ahead comes first", .waits = true};
      if (found.is_in_doubt && !is_last_look_) return Handling{"the group ahead is unknown", true};
      open(transaction, found.spec).ensure_job();
      return Handling{"the group has a job"};
    };
  }

  Reaction on_group_destroyed() const {
    return [*this](Transaction& transaction) {
      JobSpec spec = group();
      spec.trusted = false;
      Scope scope = open(transaction, spec);
      scope.cancel("the merge group was dissolved", false);
      scope.close();
      return Handling{"the group is closed"};
    };
  }

  Reaction on_command() const {
    if (!can_write(context_.client, event_.repository, event_.sender)) return nothing("its author has no write access");
    const PullRequest pull = read_pull_request(context_.client, rules_, event_.repository, event_.pull);
    return [*this, pull](Transaction& transaction) {
      if (transaction.run("github.claim_command", {event_.comment}).empty()) return Handling{"it was obeyed before"};
      Scope scope = open(transaction, pull.spec);
      std::optional<std::string> refusal = "the pull request is closed";
      if (!matches_any_glob(rules_.pull_request_bases, pull.spec.base_branch)) {
        refusal = "pull requests into this branch are not tested";
      } else if (is_late_cancel(transaction, scope.current_job())) {
        refusal = "it was written before the run began";
      } else if (pull.is_open) {
        refusal = obey(scope, event_.words, event_.sender);
      }
      if (Job* job = scope.current_job();
          job != nullptr && std::exchange(job->notes.refusal, refusal.value_or("")) != refusal.value_or(""))
        announce_comment(transaction, context_.settings, *job);
      enqueue(transaction, event_.repository,
              {.kind = Write::Kind::reaction,
               .body = dump_json({{"content", refusal ? "confused" : "+1"}}),
               .target = event_.comment});
      return Handling{refusal.value_or("obeyed")};
    };
  }

  /// A check's own buttons, or the one that runs all of a commit's checks again.
  Reaction on_button() const {
    const bool is_suite = event_.kind == Event::Kind::suite;
    const std::vector<JobSpec> pressed = context_.database.transact([&](Transaction& transaction) {
      std::vector<JobSpec> specs;
      for (const Row& row : transaction.run(is_suite ? "jobs.of_commit" : "jobs.by_external_id",
                                            {event_.repository.id, is_suite ? event_.commit : event_.external_id}))
        specs.push_back(load_job(transaction, row.integer("id")).spec);
      return specs;
    });
    if (pressed.empty()) return nothing("it is no check of ours");
    if (!event_.is_authorised && !can_write(context_.client, event_.repository, event_.sender))
      return nothing("its sender has no write access");
    std::vector<JobSpec> current;
    for (const JobSpec& spec : pressed) {
      if (const JobSpec now = read_tip(spec); now.commit == spec.commit) current.push_back(now);
    }
    return [*this, current, is_suite](Transaction& transaction) {
      Handling handling{"its commit is no longer the tip"};
      for (const JobSpec& spec : current) {
        Scope scope = open(transaction, spec);
        Strings words = is_suite ? command_to_repeat(scope.current_job()) : event_.words;
        if (words == Strings{"approve"} || words == Strings{"accept"}) words.push_back(spec.commit);
        handling.outcome = obey(scope, words, event_.sender).value_or("obeyed");
      }
      return handling;
    };
  }

 private:
  Scope open(Transaction& transaction, const JobSpec& spec) const {
    return {transaction, context_.settings, event_.repository, spec};
  }

  JobSpec group() const {
    return {Trigger::merge_group, event_.commit, event_.branch, event_.pull, event_.base_branch, event_.base_commit};
  }

  struct Group {
    JobSpec spec;
    /// It counts as a fork's only because nothing is known of the group ahead.
    bool is_in_doubt = false;
  };

  /// A group holds the code of the groups ahead of it too.
  Group read_group(JobSpec spec) const {
    const JobSpec pull = spec.pull > 0 ? read_pull_request(context_.client, rules_, event_.repository, spec.pull).spec
                                       : JobSpec{.trusted = false};
    const bool is_first = read_branch(context_.client, event_.repository, spec.base_branch) == spec.base_commit;
    return context_.database.transact([&](Transaction& transaction) {
      const Acceptance acceptance = find_acceptance(transaction, event_.repository, spec.pull, pull.commit);
      spec.accepted_by = acceptance.by;
      spec.accepted = acceptance.regressions;
      const auto ahead = find_latest_job(transaction, event_.repository, {Trigger::merge_group, spec.base_commit});
      spec.trusted = true;
      if (!pull.trusted) spec.distrust(pull.outsider);
      if (!is_first && !(ahead && ahead->spec.trusted)) spec.distrust(ahead ? ahead->spec.outsider : Outsider::fork);
      return Group{spec, (pull.trusted || pull.outsider == Outsider::bot) && !is_first && !ahead};
    });
  }

  bool is_late_cancel(Transaction& transaction, const Job* job) const {
    return event_.words == Strings{"cancel"} && job != nullptr && !event_.written_at.empty() &&
           !transaction.run("jobs.began_after", {job->id, event_.written_at}).empty();
  }

  bool is_unknown(Transaction& transaction, const std::string& tip) const {
    return event_.commit != tip && transaction.run("jobs.of_commit", {event_.repository.id, event_.commit}).empty();
  }

  /// What now stands where a job's commit did. Trust is read anew.
  JobSpec read_tip(JobSpec spec) const {
    if (spec.trigger == Trigger::pull_request) {
      const PullRequest pull = read_pull_request(context_.client, rules_, event_.repository, spec.pull);
      return pull.is_open ? pull.spec : JobSpec{};
    }
    spec.commit = read_branch(context_.client, event_.repository, spec.branch);
    spec.rerun_of.reset();
    return spec.trigger == Trigger::merge_group ? read_group(spec).spec : spec;
  }

  const Context& context_;
  const Rules& rules_;
  const Event& event_;
  bool is_last_look_;
};

}  // namespace

Reaction prepare_reaction(const Context& context, const Rules& rules, const Event& event, bool is_last_look) {
  const Handler handler(context, rules, event, is_last_look);
  switch (event.kind) {
    case Event::Kind::pull_request: return handler.on_pull_request();
    case Event::Kind::push: return handler.on_push();
    case Event::Kind::nightly: return handler.on_nightly();
    case Event::Kind::group_made: return handler.on_group_made();
    case Event::Kind::group_destroyed: return handler.on_group_destroyed();
    case Event::Kind::command: return handler.on_command();
    case Event::Kind::button:
    case Event::Kind::suite: return handler.on_button();
  }
  throw std::logic_error("an event has no kind");
}

}  // namespace fleet::github
