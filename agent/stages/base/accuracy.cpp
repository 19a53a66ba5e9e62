#include "agent/stages/base/accuracy.hpp"

#include <fmt/core.h>

#include "agent/trial/trial.hpp"
#include "shared/cases/case.hpp"
#include "shared/judge/tolerance.hpp"

namespace fleet {
namespace {

/// An op that sums with atomics errs differently on each call, so growth must show in every one of these.
constexpr int kTrials = 3;

/// Of the trials under each framework, the first that does not pass, or else the one that errs most.
CellResult find_worst_trial(const Cell& cell, Errand errand, bool fresh, Purpose purpose) {
  errand.purpose = purpose;
  CellResult worst;
  for (const Framework framework : frameworks_to_run(cell.op)) {
    Outcome outcome = run_trial(cell, errand, framework, {.fresh = fresh}).outcome;
    if (outcome.machine_fault) throw std::runtime_error(outcome.result.reason);
    if (!is_pass(outcome.result.status)) return outcome.result;
    if (outcome.result.worst_error > worst.worst_error) worst = std::move(outcome.result);
  }
  return worst;
}

/// Unset if the trial broke before all of its outputs were judged.
std::optional<double> error_in(const CellResult& trial) {
  return is_pass(trial.status) || (trial.failure && trial.failure->mismatch) ? trial.worst_error : std::nullopt;
}

/// A further trial of the head that does not pass becomes the cell's `result`.
std::optional<AccuracyResult> measure_growth(const Cell& cell, const Errand& errand, Base& base, CellResult& result) {
  if (const auto& obstacle = base.prepare()) return AccuracyResult{obstacle->state, obstacle->reason};
  Errand of_base = errand;
  of_base.casting = Casting::of_stand_in(base.cell());
  const auto run_head = [&](bool fresh, Purpose purpose) -> std::optional<double> {
    CellResult again = find_worst_trial(cell, errand, fresh, purpose);
    if (is_pass(again.status)) return again.worst_error.value_or(0);
    result = std::move(again);
    result.notes.emplace_back("the same cases had passed before, so the op's result varies from run to run");
    return std::nullopt;
  };
  Purpose purpose = Purpose::verdict;
  if (is_automatic(cell.op.checks, cell.dtype, cell.dtype)) {
    // A pass takes only the draws that it needs, so two errors that differ may be shares of unlike allowances.
    const std::optional<double> quick = error_in(find_worst_trial(cell, of_base, false, purpose));
    if (quick == result.worst_error) return AccuracyResult{.base_worst_error = quick};
    purpose = Purpose::accuracy;
    const std::optional<double> whole = run_head(false, purpose);
    if (!whole) return std::nullopt;
    result.worst_error = whole;
  }
  double own_error = result.worst_error.value_or(0);
  double base_error = 0;
  const auto has_grown = [&] { return own_error - base_error > cell.settings.warn_threshold; };
  for (int trial = 0; trial == 0 || (trial < kTrials && has_grown()); ++trial) {
    cell.at.log.remark("running the same cases at the base");
    CellResult at_base = find_worst_trial(cell, of_base, trial > 0, purpose);
    if (!error_in(at_base) && trial == 0) at_base = find_worst_trial(cell, of_base, true, purpose);
    const std::optional<double> error = error_in(at_base);
    if (!error) return AccuracyResult{BaseState::broken, "at the base, " + at_base.reason};
    base_error = std::max(base_error, *error);
    if (trial == 0) continue;

    const std::optional<double> again = run_head(true, purpose);
    if (!again) return std::nullopt;
    own_error = std::min(own_error, *again);
  }
  return AccuracyResult{.base_worst_error = base_error, .regressed = has_grown()};
}

}  // namespace

void compare_accuracy(const Cell& cell, const Errand& errand, Base& base, CellResult& result) {
  const RunSettings& settings = cell.settings;
  if (result.worst_error.value_or(0) <= settings.warn_threshold) return;
  const std::optional<AccuracyResult> measured = measure_growth(cell, errand, base, result);
  if (!measured) return;
  const AccuracyResult& accuracy = result.accuracy.emplace(*measured);
  if (accuracy.base_state == BaseState::broken || accuracy.base_state == BaseState::changed)
    result.notes.push_back("its accuracy was not compared: " + accuracy.reason);
  if (!accuracy.regressed) return;

  const std::string growth =
      fmt::format("the worst error grew from {:.3g} to {:.3g} of the tolerance, by more than warn_threshold = {:g}",
                  accuracy.base_worst_error.value_or(0), result.worst_error.value_or(0), settings.warn_threshold);
  if (settings.fail_on_regression) {
    result.add_regression(growth);
  } else {
    result.notes.push_back(growth);
  }
}

}  // namespace fleet
