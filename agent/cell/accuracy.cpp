#include "agent/cell/accuracy.hpp"

#include <fmt/core.h>

#include "agent/cell/trial.hpp"
#include "shared/cases/case.hpp"

namespace fleet {
namespace {

/// An op that sums with atomics errs differently on each call, so growth must show in every one of these.
constexpr int kTrials = 3;

/// The trial, of those under each framework, that errs most. It has no worst error if one of them broke.
CellResult find_worst_trial(const Job& job, bool fresh) {
  CellResult worst;
  for (const Framework framework : frameworks_to_run(job.op)) {
    TrialOutcome outcome = run_trial(job, framework, {.fresh = fresh});
    CellResult& result = outcome.result;
    if (outcome.machine_fault) throw std::runtime_error(result.reason);
    const bool was_judged = is_pass(result.status) || (result.failure && result.failure->mismatch);
    if (!was_judged || !result.worst_error) return {result.status, result.reason};
    if (result.worst_error > worst.worst_error) worst = std::move(result);
  }
  return worst;
}

AccuracyResult measure_growth(const Job& job, Base& base, double own_error) {
  if (const auto& obstacle = base.prepare()) return {obstacle->state, obstacle->reason};
  double base_error = 0;
  const auto has_grown = [&] { return own_error - base_error > job.shard.settings.warn_threshold; };
  for (int trial = 0; trial < kTrials && has_grown(); ++trial) {
    job.log.remark("running the same cases at the base");
    CellResult at_base = find_worst_trial(base.job(), trial > 0);
    if (!at_base.worst_error && trial == 0) at_base = find_worst_trial(base.job(), true);
    if (!at_base.worst_error) return {BaseState::broken, "at the base, " + at_base.reason};
    base_error = std::max(base_error, *at_base.worst_error);
    if (trial > 0) own_error = std::min(own_error, find_worst_trial(job, true).worst_error.value_or(own_error));
  }
  return {.base_worst_error = base_error, .regressed = has_grown()};
}

}  // namespace

void compare_accuracy(const Job& job, Base& base, CellResult& result) {
  const RunSettings& settings = job.shard.settings;
  const double error = result.worst_error.value_or(0);
  if (error <= settings.warn_threshold) return;
  const AccuracyResult& accuracy = result.accuracy.emplace(measure_growth(job, base, error));
  if (accuracy.base_state == BaseState::broken || accuracy.base_state == BaseState::changed)
    result.notes.push_back("its accuracy was not compared: " + accuracy.reason);
  if (!accuracy.regressed) return;

  const std::string growth =
      fmt::format("the worst error grew from {:.3g} to {:.3g} of the tolerance, by more than warn_threshold = {:g}",
                  accuracy.base_worst_error.value_or(0), error, settings.warn_threshold);
  if (settings.fail_on_regression) {
    result.add_regression(growth);
  } else {
    result.notes.push_back(growth);
  }
}

}  // namespace fleet
