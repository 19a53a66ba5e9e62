#include "agent/trial/reproduce.hpp"

#include "agent/trial/confirm.hpp"
#include "agent/trial/trial.hpp"
#include "shared/base/digest.hpp"

namespace fleet {
namespace {

Outcome run_after(const Cell& cell, Errand errand, const std::vector<DType>& other_dtypes) {
  errand.casting.company = random_hex(8);
  const Errand own{.purpose = Purpose::lead_in, .only_case = errand.only_case, .casting = errand.casting};
  for (const Framework framework : frameworks_to_run(cell.op)) {
    for (const DType dtype : other_dtypes)
      run_trial(cell.of(cell.op, dtype), {.purpose = Purpose::lead_in, .casting = errand.casting}, framework, {});
    // A trial without a case never hears from its runner, which then ends with all that it has kept.
    if (!agenda_of(cell, own).cases.empty()) run_trial(cell, own, framework, {});
  }
  return run_cell(cell, errand);
}

}  // namespace

Reproduction reproduce(const Cell& cell, const Errand& errand) {
  Outcome alone = run_cell(cell, errand);
  if (alone.result.status != CellStatus::passed) return {std::move(alone)};
  cell.at.log.remark("it passed alone; running it after the cases that come before it");
  Reproduction later{run_after(cell, errand, {}), LeadIn::earlier_cases};
  CellResult& result = later.outcome.result;

  std::vector<DType> others = cell.op.dtypes;
  std::erase(others, cell.dtype);
  // A kernel is compiled and loaded for one dtype.
  if (!is_failure(result.status) && !others.empty() && !cell.kernel)
    later = {run_after(cell, errand, others), LeadIn::other_dtypes};
  if (!is_failure(result.status)) return {std::move(alone)};
  result.notes.push_back("it passes alone, and fails " + describe(later.lead_in));
  return later;
}

std::string describe(LeadIn lead_in) {
  return lead_in == LeadIn::other_dtypes ? "after the op has run in its other dtypes"
                                         : "after the cases that come before it in its cell";
}

}  // namespace fleet
