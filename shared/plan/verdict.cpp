#include "shared/plan/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace fleet {
namespace {

CellGroup group_of(const CellReport& cell) {
  return {cell.op, cell.result.status, cell.optional, !cell.result.excuse.empty(), cell.result.regressed};
}

bool blocks(const CellGroup& group) {
  return !group.optional && !group.is_excused && !is_pass(group.status) && group.status != CellStatus::unsupported;
}

}  // namespace

bool blocks(const CellReport& cell) {
  return blocks(group_of(cell));
}

Verdict decide_verdict(const std::vector<CellReport>& cells) {
  std::vector<CellGroup> groups;
  std::ranges::transform(cells, std::back_inserter(groups), group_of);
  return decide_verdict_of_groups(groups);
}

Verdict decide_verdict_of_groups(const std::vector<CellGroup>& groups) {
  if (groups.empty()) return {RunStatus::incomplete, "the run has no cells"};
  std::map<CellStatus, std::size_t> blocking;
  std::set<std::string> accounted_for;
  bool failed = false;
  for (const CellGroup& group : groups) {
    const bool is_blocking = blocks(group);
    if (is_blocking) blocking[group.status] += group.cells;
    if (is_blocking || is_pass(group.status) || group.is_excused) accounted_for.insert(group.op);
    failed = failed || (is_blocking && is_failure(group.status));
  }

  Strings reasons;
  for (const auto& [status, count] : blocking) reasons.push_back(count_of(count, name_of(status) + " cell"));
  Strings unproven;
  for (const CellGroup& group : groups) {
    if (!group.optional && accounted_for.insert(group.op).second) unproven.push_back(group.op);
  }
  if (!unproven.empty()) reasons.push_back("no required arch can run " + abridged(join(unproven), 300));

  const auto was_right = [](const CellGroup& group) { return is_pass(group.status) || group.regressed; };
  if (reasons.empty() && std::ranges::none_of(groups, was_right))
    reasons.emplace_back(std::ranges::any_of(groups, &CellGroup::is_excused)
                             ? "every failure is the base's too, but no cell passed, so the change is untested"
                             : "every cell is optional and none passed, so the change is untested");

  if (reasons.empty()) return {};
  return {failed ? RunStatus::failed : RunStatus::incomplete, join(reasons, "; ")};
}

}  // namespace fleet
