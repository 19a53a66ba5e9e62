#include "coordinator/github/standing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/names.hpp"
#include "shared/plan/verdict.hpp"
#include "shared/report/markdown.hpp"
#include "shared/report/markdown_text.hpp"
#include "shared/report/wording.hpp"

namespace fleet::github {
namespace {

constexpr std::size_t kMostAnnotations = 500;

Standing under_way(const Job& job, const std::optional<RunReport>& run) {
  const bool has_begun = run && run->status == RunStatus::running;
  Standing standing{.status = has_begun ? CheckStatus::in_progress : CheckStatus::queued,
                    .title = has_begun ? "Running " + count_of(run->cells.size(), "cell") : "Queued"};
  standing.markdown = fmt::format("### \u23F3 Testing {}\n\n", code_span(short_commit(job.spec.commit)));
  if (!has_begun || run->first_failure.empty()) return standing;
  standing.is_failing = true;
  standing.title += ", and one has failed";
  standing.markdown += fmt::format("{} has failed.\n\n", code_span(run->first_failure, 400));
  return standing;
}

std::string ask_for_approval(const JobSpec& spec) {
  const std::string how = spec.trigger == Trigger::pull_request
                              ? "comment " + code_span("/fleet approve " + spec.commit)
                              : std::string("approve it with this check's button");
  return fmt::format("This holds code from a {}. Someone with write access who has read it can {}.\n\n",
                     name_of(spec.outsider), how);
}

/// A commit status shows nothing but this.
std::string title_of_run(const Job& job, const RunReport& run) {
  Strings dtypes;
  for (const auto& [dtype, ops] : job.notes.dtypes_left_out) dtypes.push_back(dtype);
  return headline_of(run) + (dtypes.empty() ? "" : "; quick, without " + some_of(dtypes));
}

Standing without_run(const Job& job, const Ending& ending) {
  const std::string commit = code_span(short_commit(job.spec.commit));
  const Button again{"rerun", "Run again", "Test this commit again"};
  const auto conclude = [](Conclusion conclusion, const char* sign, const std::string& title, const std::string& text) {
    return Standing{CheckStatus::completed, conclusion, title, fmt::format("### {} {}\n\n{}", sign, title, text)};
  };
  Standing standing;
  switch (ending.kind) {
    case Ending::Kind::needs_approval:
      standing = conclude(Conclusion::action_required, "\u23F8\uFE0F",
                          fmt::format("Waiting for approval of a {}'s code", name_of(job.spec.outsider)),
                          ask_for_approval(job.spec));
      standing.buttons = {{"approve", "Approve and run", "Run this commit on the fleet"}};
      break;
    case Ending::Kind::forbidden:
      standing = conclude(Conclusion::action_required, "\u26A0\uFE0F", "Forks are not tested",
                          "Push the commit to a branch of this repository to test it.\n\n");
      break;
    case Ending::Kind::bad_config:
      standing = conclude(Conclusion::failure, "\u274C", "The config cannot be used",
                          fmt::format("At {}:\n{}\n", commit, code_block(ending.detail)));
      standing.annotations = {annotate_config_error(locate_stored_error(ending.config, ending.detail), ending.detail)};
      break;
    case Ending::Kind::untouched:
      standing = conclude(Conclusion::skipped, "\u2796", "No op is affected",
                          fmt::format("Nothing was run for {}. {}", commit,
                                      describe_left_out(job.notes.left_out) + format_notices(job.notes.notices)));
      break;
    case Ending::Kind::cancelled:
      standing = conclude(Conclusion::cancelled, "\u26A0\uFE0F", "Cancelled",
                          fmt::format("{} was not tested: {}\n\n", commit, code_span(ending.detail)));
      standing.buttons = {again};
      break;
    case Ending::Kind::broken:
      standing = conclude(Conclusion::action_required, "\u26A0\uFE0F", "The run could not start",
                          fmt::format("At {}:\n{}\n", commit, code_block(ending.detail)));
      standing.buttons = {again};
      break;
  }
  return standing;
}

Conclusion conclusion_of(const RunReport& run) {
  if (run.status != RunStatus::incomplete)
    return run.status == RunStatus::passed ? Conclusion::success : Conclusion::failure;
  const auto is_cancelled = [](const CellReport& cell) { return cell.result.status == CellStatus::cancelled; };
  return std::ranges::any_of(run.cells, is_cancelled) ? Conclusion::cancelled : Conclusion::action_required;
}

Standing finished(const Job& job, const RunReport& run, const std::string& url) {
  const bool is_pull = job.spec.trigger == Trigger::pull_request;
  Standing standing{.status = CheckStatus::completed,
                    .conclusion = conclusion_of(run),
                    .title = title_of_run(job, run),
                    .markdown = format_markdown(
                        run, {url, job.notes.left_out, job.notes.notices, is_pull, job.notes.dtypes_left_out}),
                    .annotations = annotate(run)};
  if (standing.annotations.size() > kMostAnnotations) {
    standing.markdown +=
        fmt::format("Of {} annotations, the first {} are shown.\n\n", standing.annotations.size(), kMostAnnotations);
    standing.annotations.resize(kMostAnnotations);
  }
  if (run.status != RunStatus::passed)
    standing.buttons.push_back({"rerun", "Re-run what failed", "Keep the passes and run the rest again"});
  if (is_pull &&
      std::ranges::any_of(run.cells, [](const CellReport& cell) { return cell.result.regressed && blocks(cell); }))
    standing.buttons.push_back({"accept", "Accept regressions", "Record that they are meant"});
  return standing;
}

}  // namespace

Standing standing_of(const Settings& settings, const Job& job, const std::optional<RunReport>& run) {
  if (job.ending) return without_run(job, *job.ending);
  const std::string url = run ? fmt::format("{}/runs/{}", settings.public_url, run->id) : "";
  Standing standing = run && is_final(run->status) ? finished(job, *run, url) : under_way(job, run);
  standing.url = url;
  return standing;
}

Standing held_back(Standing pass, std::int64_t other_pull) {
  pass.conclusion = Conclusion::action_required;
  pass.title = fmt::format("Pull request {} has this commit too, and has not passed", other_pull);
  pass.markdown = fmt::format(
      "### \u26A0\uFE0F {}\n\nOne check counts for both. Run this again once that one passes or is closed.\n\n{}",
      pass.title, pass.markdown);
  pass.buttons = {{"rerun", "Run again", "Test this commit again"}};
  return pass;
}

}  // namespace fleet::github
