#pragma once

#include "coordinator/github/shared_state.hpp"
#include "coordinator/store/acceptance.hpp"
#include "shared/report/annotations.hpp"

namespace fleet::github {

/// Where untrusted code comes from.
FLEET_ENUM(Outsider, fork, bot);

struct JobSpec {
  Trigger trigger = Trigger::push;
  std::string commit;
  /// Empty for a pull request, whose branch may lie in a fork.
  std::string branch;
  std::int64_t pull = 0;
  /// The branch that it is to be merged into; for a layer of a stack, that of the whole stack.
  std::string base_branch;
  /// A merge group's parent.
  std::string base_commit;
  bool trusted = true;
  bool quick = false;
  /// Someone asked for every op and dtype.
  bool thorough = false;
  /// Who asked for it; empty if nobody did.
  std::string requested_by;
  /// Who said that the commit's regressions are meant.
  std::string accepted_by;
  /// For a merge group, those that were accepted in its pull request.
  Regressions accepted;
  /// The run whose passes it keeps.
  std::optional<std::int64_t> rerun_of;
  /// Who opened the pull request.
  std::string author;
  /// Why it is not trusted, if it is not.
  Outsider outsider = Outsider::fork;

  /// Once it holds a fork's code, that is the reason, whatever else it holds.
  void distrust(Outsider source) {
    if (trusted || source == Outsider::fork) outsider = source;
    trusted = false;
  }
  std::string scope() const;
  FLEET_MEMBERS(trigger, commit, branch, pull, base_branch, base_commit, trusted, quick, thorough, requested_by,
                accepted_by, accepted, rerun_of, author, outsider);
};
FLEET_DECLARE_JSON(JobSpec);

/// Why a job has no run.
struct Ending {
  enum class Kind : std::uint8_t { needs_approval, forbidden, bad_config, untouched, cancelled, broken };

  Kind kind = Kind::broken;
  /// Plain text, which may hold a user's.
  std::string detail;
  /// For a bad config, from the top of the repository.
  std::string config;
  FLEET_MEMBERS(kind, detail, config);
};
constexpr auto enum_names(Ending::Kind /*tag*/) {
  return std::array{"needs_approval", "forbidden", "bad_config", "untouched", "cancelled", "broken"};
}

struct JobNotes {
  Strings left_out;
  Strings notices;
  /// Why the latest command was not obeyed, in plain text.
  std::string refusal;
  /// By dtype, the ops that a quick run does not test in it.
  std::map<std::string, Strings> dtypes_left_out;
  bool has_told_of_failure = false;

  /// For another job of the same cells.
  JobNotes of_run() const { return {left_out, notices, "", dtypes_left_out}; }
  FLEET_MEMBERS(left_out, notices, refusal, dtypes_left_out, has_told_of_failure);
};

/// As GitHub names them. `none` is that of a job of which it has not been told.
enum class CheckStatus : std::uint8_t { none, queued, in_progress, completed };
constexpr auto enum_names(CheckStatus /*tag*/) {
  return std::array{"", "queued", "in_progress", "completed"};
}

/// One check on one commit. Its row stays locked until the transaction that loaded it ends, and is locked before its
/// run's.
struct Job {
  std::int64_t id = 0;
  Repository repository;
  std::string external_id;
  JobSpec spec;
  std::optional<std::int64_t> run;
  std::optional<Ending> ending;
  JobNotes notes;
  bool superseded = false;
  int attempts = 0;
  CheckStatus announced = CheckStatus::none;

  bool is_barred() const {
    return ending && (ending->kind == Ending::Kind::needs_approval || ending->kind == Ending::Kind::forbidden);
  }
  bool is_starting() const { return !run && !ending; }
};

Job load_job(Transaction& transaction, std::int64_t id);
std::optional<Job> find_latest_job(Transaction& transaction, const Repository& repository, const JobSpec& like);
/// Gives it its ids.
void insert_job(Transaction& transaction, Job& job);
void save_job(Transaction& transaction, const Job& job);

}  // namespace fleet::github
