#include "agent/cell/base.hpp"

#include <algorithm>

#include "agent/cell/cell.hpp"
#include "agent/cell/kernel.hpp"
#include "shared/cases/benchmarks.hpp"
#include "shared/kernels/artifact_checks.hpp"
#include "shared/plan/verdict.hpp"

namespace fleet {
namespace {

const BaseCode& base_of(const Job& job) {
  if (!job.shard.base) throw std::logic_error("the run has no base");
  return *job.shard.base;
}

/// A fault ends a trial, so both sides go on from the next case: the head may be broken in all the rest.
bool fails_alike(Job head, Job base, Framework framework, Outcome ours) {
  const std::size_t cases = head.agenda().cases.size();
  while (!is_pass(ours.result.status)) {
    const Outcome theirs = run_confirmed(base, framework);
    if (theirs.machine_fault) head.log.remark("the base could not run, so the failure counts as new");
    if (!is_failure(ours.result.status) || !is_same_failure(ours.result, theirs.result)) return false;
    if (!ours.interruption) return true;
    if (!theirs.interruption || theirs.interruption->at_case != ours.interruption->at_case ||
        !is_same_fault(ours.interruption->reason, theirs.interruption->reason))
      return false;
    head.first_case = base.first_case = ours.interruption->at_case + 1;
    if (head.first_case >= cases) return true;
    ours = run_confirmed(head, framework);
    if (ours.result.status == CellStatus::timed_out) return false;  // Each more would cost two timeouts.
  }
  return true;
}

}  // namespace

Base::Base(const Job& job, Workspaces& workspaces, Host& host) : job_(job), workspaces_(workspaces), host_(host) {
  const BaseCode& base = base_of(job);
  shard_ = {.run = job.shard.run, .snapshot = base.snapshot, .trusted = job.shard.trusted, .settings = base.settings};
  const auto found = std::ranges::find(base.ops, job.op.name, &OpSpec::name);
  if (found != base.ops.end()) own_op_ = as_run_by(*found, arch_of(job.device).vendor);
  if (!base.fault.empty()) {
    obstacle_ = {BaseState::broken, "the base's config cannot be read: " + base.fault};
  } else if (!own_op_.implementation) {
    obstacle_ = {BaseState::absent, "the base has no such op"};
  } else {
    own_op_.checks.preset_overrides = job.op.checks.preset_overrides;
    op_ = &own_op_;
    if (digest_of_arguments(*op_) != digest_of_arguments(job.op))
      obstacle_ = {BaseState::changed, "the op takes other inputs at the base"};
  }
}

const std::optional<Base::Obstacle>& Base::prepare() {
  if (obstacle_ || code_) return obstacle_;
  try {
    const auto workspace = workspaces_.acquire(shard_, job_.device, job_.op.environment, job_.log, job_.stop);
    code_.emplace(
        *op_, shard_.settings, workspace,
        op_->kernel && job_.workspace ? compile_kernel(job_, host_, *op_, shard_.settings, *workspace) : nullptr);
    if (op_->kernel && !op_->kernel->can_launch())
      obstacle_ = {BaseState::absent, "the base does not launch the kernel"};
  } catch (const CompileError& error) {
    failed_compile_ = error.what();
    obstacle_ = {BaseState::broken, std::string("at the base, ") + error.what()};
  } catch (const InputError& error) {
    obstacle_ = {BaseState::broken, std::string("at the base, ") + error.what()};
  } catch (const BuildFailure& failure) {
    if (failure.status() == CellStatus::error) throw;
    failed_build_ = failure.as_result();
    obstacle_ = {BaseState::broken, std::string("at the base, ") + failure.what()};
  }
  return obstacle_;
}

Job Base::job() const {
  if (!code_) throw std::logic_error("the base is not prepared");
  return job_.with_stand_in(*code_);
}

const BuiltKernel* Base::kernel() {
  if (op_ != nullptr && op_->kernel) prepare();
  return code_ ? code_->kernel.get() : nullptr;
}

bool Base::refuses_kernel_for(const std::string& reason) {
  // An edit above an error moves its line.
  const auto cause_in = [](const std::string& text) { return text.substr(std::min(text.rfind("error"), text.size())); };
  if (const BuiltKernel* built = kernel()) return join(check_artifact(*built).violations, "\n") == reason;
  return failed_compile_ == reason || (!cause_in(reason).empty() && cause_in(failed_compile_) == cause_in(reason));
}

bool Base::shares(const Outcome& failure) {
  if (op_ == nullptr || std::ranges::count(op_->dtypes, job_.dtype) == 0) return false;
  prepare();
  // A job has no workspace if its own build failed.
  if (!job_.workspace || !code_)
    return !job_.workspace && failed_build_ && is_same_failure(failure.result, *failed_build_);
  if (obstacle_ || !failure.result.failure) return false;
  job_.log.remark("running the cell at the base, to see whether its failure is new");
  Job base{shard_,     *op_,     job_.dtype, job_.device, code_->workspace, job_.runners,
           job_.share, job_.log, job_.stop,  "base",      nullptr,          code_->kernel};
  base.earlier_failures = job_.earlier_failures;
  base.is_compared = true;
  const std::vector<Framework> frameworks = frameworks_to_run(job_.op);
  bool has_failed = false;
  for (const Framework framework : frameworks) {
    const Outcome ours = frameworks.size() == 1 ? failure : run_confirmed(job_, framework);
    if (!is_pass(ours.result.status) && !fails_alike(job_, base, framework, ours)) return false;
    has_failed = has_failed || !is_pass(ours.result.status);
  }
  return has_failed;
}

}  // namespace fleet
