#pragma once

#include "coordinator/github/job.hpp"

namespace fleet::github {

struct Button {
  std::string identifier;
  std::string label;
  std::string description;
};

/// Only a pass, and a change that touches no op, get one that satisfies a required check: `success` or `skipped`.
enum class Conclusion : std::uint8_t { none, success, skipped, failure, cancelled, action_required };
constexpr auto enum_names(Conclusion /*tag*/) {
  return std::array{"", "success", "skipped", "failure", "cancelled", "action_required"};
}

/// How a job stands, in GitHub's terms.
struct Standing {
  CheckStatus status = CheckStatus::queued;
  Conclusion conclusion = Conclusion::none;
  /// Short plain text, with none of the user's in it.
  std::string title;
  std::string markdown;
  /// Empty without a run.
  std::string url;
  std::vector<Annotation> annotations;
  std::vector<Button> buttons;
  /// It is still running.
  bool is_failing = false;

  bool is_green() const { return conclusion == Conclusion::success || conclusion == Conclusion::skipped; }
};

/// `run` is the job's, if it has one.
Standing standing_of(const Settings& settings, const Job& job, const std::optional<RunReport>& run);

/// A pass that must not show as one, since its check would also count for another pull request.
Standing held_back(Standing pass, std::int64_t other_pull);

}  // namespace fleet::github
