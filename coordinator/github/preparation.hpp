#pragma once

#include "coordinator/github/context.hpp"
#include "coordinator/github/job.hpp"

namespace fleet::github {

/// The config of a job's commit cannot be used.
class BadConfig : public std::runtime_error {
 public:
  BadConfig(std::string path, const std::string& message) : std::runtime_error(message), path_(std::move(path)) {}
  /// From the top of the repository.
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

struct Preparation {
  /// Unset where the change touches no op.
  std::optional<RunRequest> request;
  JobNotes notes;
};

/// Fetches a job's commit and its base, and stores them as snapshots. Throws BadConfig, NotYet, InputError for a commit
/// that can never run, and any other exception for trouble that may pass.
Preparation prepare_run(const Context& context, const Rules& rules, const Job& job);

}  // namespace fleet::github
