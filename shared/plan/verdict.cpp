#include "shared/plan/verdict.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

namespace fleet {

bool blocks(const CellReport& cell) {
  return !cell.optional && !is_pass(cell.result.status) && cell.result.status != CellStatus::unsupported;
}

Verdict decide_verdict(const std::vector<CellReport>& cells) {
  if (cells.empty()) return {RunStatus::incomplete, "the run has no cells"};
  std::map<CellStatus, std::size_t> blocking;
  std::set<std::string> accounted_for;
  bool failed = false;
  for (const CellReport& cell : cells) {
    const CellStatus status = cell.result.status;
    const bool is_blocking = blocks(cell);
    if (is_blocking) ++blocking[status];
    if (is_blocking || is_pass(status)) accounted_for.insert(cell.op);
    failed = failed || (is_blocking && is_failure(status));
  }

  Strings reasons;
  for (const auto& [status, count] : blocking) reasons.push_back(count_of(count, name_of(status) + " cell"));
  Strings unproven;
  for (const CellReport& cell : cells) {
    if (accounted_for.insert(cell.op).second) unproven.push_back(cell.op);
  }
  if (!unproven.empty()) reasons.push_back("no required arch can run " + abridged(join(unproven), 300));

  if (reasons.empty()) return {};
  return {failed ? RunStatus::failed : RunStatus::incomplete, join(reasons, "; ")};
}

}  // namespace fleet
