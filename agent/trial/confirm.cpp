#include "agent/trial/confirm.hpp"

#include <fmt/core.h>

#include "agent/trial/trial.hpp"
#include "shared/base/digest.hpp"
#include "shared/cases/case.hpp"

namespace fleet {
namespace {

/// Whether the last cell faults again when all of them are run as before, in a runner of their own.
bool recurs(const Cell& cell, const std::vector<PastCell>& cells) {
  cell.at.log.remark("it passed; running the runner's earlier cells again, to see whether they were the cause");
  const Errand replay{.casting = {random_hex(8)}};
  CellStatus last = CellStatus::passed;
  for (const PastCell& past : cells)
    last = run_trial(cell.of(past.op, past.dtype), replay, past.framework, {}).outcome.result.status;
  return is_failure(last);
}

void add_earlier(CellResult& result, const CellResult& earlier) {
  result.cases += earlier.cases;
  result.refused_cases += earlier.refused_cases;
  result.seconds += earlier.seconds;
  result.simulated = result.simulated || earlier.simulated;
  if (result.worst_error) result.worst_error = std::max(result.worst_error, earlier.worst_error);
  for (const auto& note : earlier.notes) append_unique(result.notes, note);
}

}  // namespace

Outcome run_confirmed(const Cell& cell, const Errand& errand, Framework framework) {
  Conditions conditions;
  TrialOutcome trial = run_trial(cell, errand, framework, conditions);
  while (trial.confirm && *trial.confirm != conditions && !conditions.alone) {
    conditions = *trial.confirm;
    cell.at.ledger->is_unsteady = true;
    const char* setting = conditions.alone ? "alone on the device" : "in a fresh process";
    cell.at.log.remark(fmt::format("trying again {}", setting));
    TrialOutcome doubted = std::exchange(trial, run_trial(cell, errand, framework, conditions));
    if (!is_pass(trial.outcome.result.status)) continue;
    if (!doubted.suspects.empty() && !recurs(cell, doubted.suspects)) {
      doubted.outcome.result.notes.emplace_back(
          "this happened in one of three tries, and earlier ops do not explain it");
      return std::move(doubted.outcome);
    }
    trial.outcome.result.notes.push_back(
        fmt::format("it passed only {}; beside other ops: {}", setting, doubted.outcome.result.reason));
  }
  return std::move(trial.outcome);
}

Outcome run_cell(const Cell& cell, const Errand& errand) {
  if (cell.op.is<Nothing>()) return {{CellStatus::not_tested, "nothing to run"}};
  const std::vector<Framework> frameworks = frameworks_to_run(cell.op);
  Outcome all;
  for (const Framework framework : frameworks) {
    Outcome outcome = run_confirmed(cell, errand, framework);
    add_earlier(outcome.result, all.result);
    all = std::move(outcome);
    if (is_pass(all.result.status)) continue;
    if (frameworks.size() > 1) all.result.reason = fmt::format("with {}: {}", name_of(framework), all.result.reason);
    break;
  }
  return all;
}

}  // namespace fleet
