#pragma once

#include "coordinator/github/job.hpp"

namespace fleet::github {

/// The jobs of one pull request, branch or merge group, of which at most the latest is under way.
class Scope {
 public:
  /// `current` describes the commit that stands at its tip now.
  Scope(Transaction& transaction, const Settings& settings, Repository repository, JobSpec current);

  const JobSpec& current() const { return current_; }
  /// The latest job, if it is of the current commit and base.
  Job* current_job();

  /// Starts a job unless the commit has had one.
  void ensure_job();
  void start_job(const std::string& requested_by, bool thorough = false);
  /// Keeps the passes of the latest run, if it is of the current commit.
  void rerun(const std::string& requested_by);
  /// False if nothing was under way. With `superseded`, the commit starts again if it returns.
  bool cancel(const std::string& why, bool superseded);
  /// The same, at a person's word.
  bool cancel_for(const std::string& login);
  /// Keeps ensure_job() from starting anything, and tells GitHub nothing.
  void close();

  void approve(const std::string& login);
  /// It covers the regressions that the commit has shown so far, here or in the merge queue. False if there are none.
  bool accept(const std::string& login);

 private:
  void add(Job job);
  std::optional<Ending> find_bar() const;

  Transaction& transaction_;
  const Settings& settings_;
  Repository repository_;
  JobSpec current_;
  std::optional<Job> latest_;
};

/// Of a pull request's commit.
Acceptance find_acceptance(Transaction& transaction, const Repository& repository, std::int64_t pull,
                           const std::string& commit);

}  // namespace fleet::github
