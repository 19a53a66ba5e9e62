#include "shared/plan/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace fleet {
namespace {

/// A wrong result varies with the order of its sums.
constexpr double kMostErrorGrowth = 2;

}  // namespace

bool blocks(const CellReport& cell) {
  return !cell.optional && cell.result.excuse.empty() && !is_pass(cell.result.status) &&
         cell.result.status != CellStatus::unsupported;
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
    if (is_blocking || is_pass(status) || !cell.result.excuse.empty()) accounted_for.insert(cell.op);
    failed = failed || (is_blocking && is_failure(status));
  }

  Strings reasons;
  for (const auto& [status, count] : blocking) reasons.push_back(count_of(count, name_of(status) + " cell"));
  Strings unproven;
  for (const CellReport& cell : cells) {
    if (accounted_for.insert(cell.op).second) unproven.push_back(cell.op);
  }
  if (!unproven.empty()) reasons.push_back("no required arch can run " + abridged(join(unproven), 300));

  const auto was_right = [](const CellReport& cell) { return is_pass(cell.result.status) || cell.result.regressed; };
  if (reasons.empty() && std::ranges::none_of(cells, was_right))
    reasons.emplace_back("every failure is the base's too, but no cell passed, so the change is untested");

  if (reasons.empty()) return {};
  return {failed ? RunStatus::failed : RunStatus::incomplete, join(reasons, "; ")};
}

bool is_same_failure(const CellResult& head, const CellResult& base) {
  if (head.status != base.status || !head.failure || !base.failure) return false;
  const std::optional<Mismatch>& ours = head.failure->mismatch;
  const std::optional<Mismatch>& theirs = base.failure->mismatch;
  if (head.failure->case_id != base.failure->case_id || head.failed_cases > base.failed_cases ||
      head.cases - head.failed_cases < base.cases - base.failed_cases)
    return false;
  if (!ours || !theirs) return !ours && !theirs && is_same_fault(head.reason, base.reason);
  if (ours->output != theirs->output) return false;
  if (!base.worst_error) return ours->wrong_elements <= theirs->wrong_elements;
  return head.worst_error && *head.worst_error <= kMostErrorGrowth * *base.worst_error;
}

bool is_same_fault(std::string_view one, std::string_view other) {
  return one.substr(0, one.find(':')) == other.substr(0, other.find(':'));
}

}  // namespace fleet
