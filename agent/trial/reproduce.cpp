#include "agent/trial/reproduce.hpp"

#include "agent/trial/confirm.hpp"
#include "agent/trial/trial.hpp"
#include "shared/base/digest.hpp"

namespace fleet {
namespace {

Outcome run_after(const Cell& cell, Errand errand, const std::vector<DType>& other_dtypes) {
  errand.casting.company = random_hex(8);
  for (const Framework framework : frameworks_to_run(cell.op)) {
    for (const DType dtype : other_dtypes)
      run_trial(cell.of(cell.op, dtype), {.purpose = Purpose::lead_in, .casting = errand.casting}, framework, {});
    run_trial(cell, {.purpose = Purpose::lead_in, .only_case = errand.only_case, .casting = errand.casting}, framework,
              {});
  }
  return run_cell(cell, errand);
}

}  // namespace

Outcome reproduce(const Cell& cell, const Errand& errand) {
  Outcome alone = run_cell(cell, errand);
  if (alone.result.status != CellStatus::passed) return alone;
  cell.at.log.remark("it passed alone; running it after the cases that come before it");
  Outcome later = run_after(cell, errand, {});
  const char* note = "it passes alone, and fails after the cases that come before it in its cell";

  std::vector<DType> others = cell.op.dtypes;
  std::erase(others, cell.dtype);
  // A kernel is compiled and loaded for one dtype.
  if (!is_failure(later.result.status) && !others.empty() && !cell.kernel) {
    later = run_after(cell, errand, others);
    note = "it passes alone, and fails after the op has run in its other dtypes";
  }
  if (!is_failure(later.result.status)) return alone;
  later.result.notes.emplace_back(note);
  return later;
}

}  // namespace fleet
