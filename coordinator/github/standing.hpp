#pragma once

#include "coordinator/github/job.hpp"

namespace fleet::github {

struct Button {
  std::string identifier;
  std::string label;
  std::string description;
};

/// How a job stands, in GitHub's terms.
struct Standing {
  /// "queued", "in_progress" or "completed".
  std::string status = "queued";
  /// Only a pass, and a change that touches no op, get one that satisfies a required check.
  std::string conclusion;
  /// Short plain text, with none of the user's in it.
  std::string title;
  std::string markdown;
  /// Empty without a run.
  std::string url;
  std::vector<Annotation> annotations;
  std::vector<Button> buttons;
};

/// `run` is the job's, if it has one.
Standing standing_of(const Settings& settings, const Job& job, const std::optional<RunReport>& run);

/// A pass that must not show as one, since its check would also count for another pull request.
Standing held_back(Standing pass, std::int64_t other_pull);

}  // namespace fleet::github
