#include "agent/cell/reproduce.hpp"

#include "agent/cell/cell.hpp"
#include "agent/cell/trial.hpp"
#include "shared/base/digest.hpp"

namespace fleet {
namespace {

Outcome run_after(Job job, const std::vector<DType>& other_dtypes) {
  job.company = random_hex(8);
  Job lead_in = job;
  lead_in.purpose = Purpose::lead_in;
  for (const Framework framework : frameworks_to_run(job.op)) {
    for (const DType dtype : other_dtypes) {
      Job other = lead_in;
      other.dtype = dtype;
      other.only_case.reset();
      run_trial(other, framework, {});
    }
    run_trial(lead_in, framework, {});
  }
  return run_cell(job);
}

}  // namespace

Outcome reproduce(const Job& job) {
  Outcome alone = run_cell(job);
  if (alone.result.status != CellStatus::passed) return alone;
  job.log.remark("it passed alone; running it after the cases that come before it");
  Outcome later = run_after(job, {});
  const char* note = "it passes alone, and fails after the cases that come before it in its cell";

  std::vector<DType> others = job.op.dtypes;
  std::erase(others, job.dtype);
  // A kernel is compiled and loaded for one dtype.
  if (!is_failure(later.result.status) && !others.empty() && !job.kernel) {
    later = run_after(job, others);
    note = "it passes alone, and fails after the op has run in its other dtypes";
  }
  if (!is_failure(later.result.status)) return alone;
  later.result.notes.emplace_back(note);
  return later;
}

}  // namespace fleet
