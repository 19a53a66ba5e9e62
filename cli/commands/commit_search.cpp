#include "cli/commands/commit_search.hpp"

#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "cli/project/commits.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

/// These say nothing of the commit, and would meet every other one too.
void require_service(const RunReport& run) {
  // A cell is also cancelled when one that it needs does not pass.
  const bool may_lack_needs = std::ranges::any_of(run.cells, [](const CellReport& cell) {
    const CellStatus status = cell.result.status;
    return is_failure(status) || status == CellStatus::error || status == CellStatus::not_tested;
  });
  for (const CellReport& cell : run.cells) {
    const CellStatus status = cell.result.status;
    if (!cell.optional && (status == CellStatus::no_agent || (status == CellStatus::cancelled && !may_lack_needs)))
      throw std::runtime_error(fmt::format("run {}: {}: {}", run.id, title_of(cell), cell.result.reason));
  }
}

}  // namespace

CommitSearch::CommitSearch(const BisectArgs& args, const Console& console, Coordinator& coordinator, Strings overrides)
    : args_(args),
      console_(console),
      coordinator_(coordinator),
      overrides_(std::move(overrides)),
      project_(load_project(args.directory, args.overrides)),
      commits_{resolve_commit(project_, args.good)} {
  std::ranges::copy(args.overrides, std::back_inserter(overrides_));
  const Strings later = commits_between(project_, commits_.front(), resolve_commit(project_, args.bad));
  std::ranges::copy(later, std::back_inserter(commits_));
}

std::string CommitSearch::name(std::size_t commit) const {
  return short_commit(commits_.at(commit));
}

const BaseChoice& CommitSearch::uploaded(std::size_t commit) {
  if (!uploaded_.contains(commit)) {
    const CommitSnapshot files(project_, commits_[commit]);
    uploaded_[commit] = {upload(coordinator_.api(), files.snapshot()), files.config_path(), commits_[commit]};
  }
  return uploaded_.at(commit);
}

RunReport CommitSearch::run(std::size_t commit, const Selection& selection, std::optional<std::size_t> base) {
  RunRequest request{.snapshot = uploaded(commit).snapshot,
                     .config = uploaded(commit).config,
                     .gpuemu_defaults = project_.file.is_gpuemu,
                     .overrides = overrides_,
                     .selection = selection,
                     .placement = coordinator_.placement(args_.pool, ""),
                     .source = {commits_[commit]},
                     .base = base ? std::optional(uploaded(*base)) : std::nullopt};
  request.selection.reuse = false;
  RunReport run;
  try {
    run = coordinator_.steadfast_api().post("/runs", request).get<RunReport>();
  } catch (const ApiError& error) {
    if (error.status() != 400 || report_.at("runs").empty()) throw;
    return {.reason = error.what()};
  }
  report_["runs"].push_back(run.id);
  run = follow_or_cancel(coordinator_, run, console_, false);
  if (console_.stop.stop_requested()) throw Stopped();
  require_service(run);
  return run;
}

void CommitSearch::say(const std::string& line) const {
  emit(text_descriptor(console_), printable(line) + '\n');
}

int CommitSearch::blame(std::size_t good, std::size_t bad, const std::string& deed, const std::string& could_not) {
  report_["suspects"] = Strings(commits_.begin() + static_cast<std::ptrdiff_t>(good) + 1,
                                commits_.begin() + static_cast<std::ptrdiff_t>(bad) + 1);
  if (bad - good > 1) {
    return give_up(
        fmt::format("the change lies in {}..{}, but the commits between them {}", name(good), name(bad), could_not));
  }
  report_["commit"] = commits_[bad];
  say(fmt::format("\n{} {}:\n  {}", commits_[bad], deed, subject_of(project_, commits_[bad])));
  return finish(RunStatus::passed, "");
}

int CommitSearch::give_up(const std::string& reason) {
  say("\nNo commit is blamed: " + reason);
  return finish(RunStatus::incomplete, reason);
}

int CommitSearch::finish(RunStatus status, const std::string& reason) {
  report_.update({{"status", status}, {"reason", reason}});
  if (console_.json) print_json(report_);
  return exit_code_of(status);
}

}  // namespace fleet
