#include "coordinator/store/breaks.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace fleet {
namespace {

/// A run that gave no answer takes nothing from one that did.
int weight_of(const RunVerdict& verdict) {
  if (is_failure(verdict.status)) return 3;
  if (is_pass(verdict.status)) return 2;
  return verdict.status == CellStatus::cancelled ? 0 : 1;
}

/// By commit, the oldest first, and then by the first run of each chain of reruns.
using VerdictsByCommit = std::map<std::size_t, std::map<std::int64_t, RunVerdict>, std::greater<>>;

/// A rerun stands for its run, but only an answer replaces an answer.
VerdictsByCommit fold_reruns(std::vector<RunVerdict> runs) {
  std::ranges::sort(runs, {}, &RunVerdict::run);
  VerdictsByCommit standing;
  std::map<std::int64_t, std::int64_t> first_tries;
  for (const RunVerdict& each : runs) {
    const auto continued = first_tries.find(each.rerun_of.value_or(0));
    const std::int64_t first = continued != first_tries.end() ? continued->second : each.run;
    first_tries[each.run] = first;
    RunVerdict& kept = standing[each.commit].try_emplace(first, each).first->second;
    if (is_pass(each.status) || weight_of(each) >= weight_of(kept)) kept = each;
  }
  return standing;
}

/// Keeps the narrowings under which it still fails.
void track_failures(const RunVerdict& verdict, std::set<std::string>& failing) {
  if (is_failure(verdict.status)) failing.insert(verdict.narrowing);
  if (!is_pass(verdict.status)) return;
  failing.erase(verdict.narrowing);
  if (verdict.narrowing.empty()) failing.clear();
}

}  // namespace

std::vector<CommitVerdict> judge_commits(std::vector<RunVerdict> runs) {
  std::vector<CommitVerdict> commits;
  std::set<std::string> failing;
  bool was_passing = false;
  for (const auto& [commit, standing] : fold_reruns(std::move(runs))) {
    const RunVerdict* decisive = &standing.begin()->second;
    for (const auto& [first, each] : standing) {
      track_failures(each, failing);
      if (weight_of(each) >= weight_of(*decisive)) decisive = &each;
    }
    // A pass may have left out what was failing.
    const CellStatus status = is_pass(decisive->status) && !failing.empty() ? CellStatus::not_tested : decisive->status;
    commits.push_back({commit, decisive->run, status, was_passing && is_failure(status)});
    if (is_pass(status) || is_failure(status)) was_passing = is_pass(status);
  }
  std::ranges::reverse(commits);
  return commits;
}

std::optional<RedSpell> find_red_spell(const std::vector<CommitVerdict>& commits) {
  std::optional<RedSpell> spell;
  for (const CommitVerdict& each : commits) {
    if (is_failure(each.status)) spell = RedSpell{.first = each};
    if (!is_pass(each.status)) continue;
    if (spell) spell->last_pass = each;
    break;
  }
  return spell;
}

}  // namespace fleet
