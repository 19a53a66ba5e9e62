#include "agent/cell/attempt.hpp"

#include <algorithm>

#include "agent/bench/benchmarks.hpp"
#include "agent/cell/accuracy.hpp"
#include "agent/cell/cell.hpp"
#include "agent/cell/explain.hpp"
#include "agent/cell/kernel.hpp"
#include "agent/cell/reproduce.hpp"
#include "shared/arch/selector.hpp"
#include "shared/kernels/artifact_checks.hpp"
#include "shared/kernels/launch.hpp"
#include "shared/snapshot/fault_location.hpp"

namespace fleet {
namespace {

const ExpectedFailure* find_expected_failure(const Job& job) {
  const auto found = std::ranges::find_if(job.op.expected_failures, [&](const ExpectedFailure& each) {
    const auto is_here = [&](const std::string& arch) { return selects(arch, arch_of(job.device), job.device.card); };
    return (each.archs.empty() || std::ranges::any_of(each.archs, is_here)) &&
           (each.dtypes.empty() || std::ranges::count(each.dtypes, job.dtype) > 0);
  });
  return found != job.op.expected_failures.end() ? &*found : nullptr;
}

}  // namespace

Attempt::Attempt(Job& job, Machine& machine, KeepArtifact keep) : job_(job), machine_(machine), keep_(std::move(keep)) {
  if (job.shard.base) base_.emplace(job, machine.workspaces, machine.host);
}

Outcome Attempt::after_failed_build(const CellResult& failure) {
  outcome_ = {failure, failure.status == CellStatus::error};
  look_at_base();
  return outcome_;
}

Outcome Attempt::run() {
  const std::optional<KernelSpec>& kernel = job_.op.kernel;
  if (auto unlaunched = kernel ? prepare_kernel(*kernel) : std::nullopt) {
    outcome_ = std::move(*unlaunched);
    outcome_.result.fails_at_base =
        base_ && outcome_.result.status == CellStatus::failed && base_->refuses_kernel_for(outcome_.result.reason);
  } else {
    test();
  }
  if (kernel && job_.kernel) report_on_kernel(*kernel);
  if (auto& failure = outcome_.result.failure)
    failure->location =
        locate_fault(failure->trace, job_.workspace->manifest, job_.workspace->root, job_.shard.settings.directory);
  return std::move(outcome_);
}

std::optional<Outcome> Attempt::prepare_kernel(const KernelSpec& kernel) {
  try {
    job_.kernel = compile_kernel(job_, machine_.host, job_.op, job_.shard.settings, *job_.workspace);
  } catch (const CompileError& error) {
    return Outcome{error.as_result(), error.as_result().status == CellStatus::error};
  } catch (const InputError& error) {
    return Outcome{{CellStatus::error, error.what()}};
  }
  const CheckOutcome checked = check_artifact(*job_.kernel);
  unchecked_ = checked.unknowns;
  if (!checked.violations.empty()) return Outcome{{CellStatus::failed, join(checked.violations, "\n")}};
  return kernel.can_launch() ? std::nullopt : std::optional(Outcome{{CellStatus::not_tested, kNoLaunch}});
}

void Attempt::test() {
  const ExpectedFailure* expected = find_expected_failure(job_);
  job_.is_expected_to_fail = expected != nullptr;
  outcome_ = job_.only_case ? reproduce(job_) : run_cell(job_);
  CellResult& result = outcome_.result;
  for (const auto& [name, content] : std::exchange(outcome_.files, {})) {
    std::ssize(content) <= kMaxFileBytes ? keep_(name, content)
                                         : result.notes.push_back(name + " is too large to keep");
  }
  if (apply_expectation(expected)) return;
  look_at_base();
  if (!result.fails_at_base) explain_failure(job_, outcome_);
  if (is_pass(result.status) || result.status == CellStatus::failed)
    run_sanitizers(job_, machine_.host, keep_, outcome_);
  if (is_pass(result.status)) measure();
  if (is_pass(result.status) || result.regressed) run_profilers(job_, machine_.host, keep_, result);
  if (!is_pass(result.status) || unchecked_.empty()) return;
  result.status = CellStatus::not_tested;
  result.reason = "its cases passed, but " + join(unchecked_, "\n");
}

bool Attempt::apply_expectation(const ExpectedFailure* expected) {
  CellResult& result = outcome_.result;
  if (expected == nullptr) return false;
  if (result.status == CellStatus::passed && !job_.only_case)
    result.notes.push_back("it is expected to fail, but passes now, so remove this xfail: " + expected->reason);
  if (!is_failure(result.status) || result.cases == 0) return false;
  result.notes.push_back("it fails as expected: " + expected->reason);
  result.status = CellStatus::xfailed;
  return true;
}

/// Whatever goes wrong here, the head's failure stands.
void Attempt::look_at_base() {
  try {
    if (base_ && is_failure(outcome_.result.status)) outcome_.result.fails_at_base = base_->shares(outcome_);
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    job_.log.remark(std::string("the base could not run, so the failure counts as new: ") + error.what());
  }
}

void Attempt::measure() {
  CellResult& result = outcome_.result;
  const Clock::time_point start = Clock::now();
  if (base_) compare_accuracy(job_, *base_, result);
  result.seconds += since(start).count();
  if (is_pass(result.status) || result.regressed)
    run_benchmarks(job_, base_ ? &*base_ : nullptr, machine_.host, outcome_);
}

void Attempt::report_on_kernel(const KernelSpec& kernel) {
  KernelReport& report = outcome_.result.kernel.emplace(report_on(*job_.kernel, kernel));
  report.api = name_of(choose_api(job_.kernel->source, job_.device));
  if (const BuiltKernel* before = base_ ? base_->kernel() : nullptr)
    report.change = describe_change(report.base_resources.emplace(before->resources()), report.resources);
}

}  // namespace fleet
