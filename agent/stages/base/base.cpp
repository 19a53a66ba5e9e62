#include "agent/stages/base/base.hpp"

#include "agent/stages/build/kernel.hpp"
#include "agent/trial/confirm.hpp"
#include "agent/trial/trial.hpp"
#include "shared/cases/benchmarks.hpp"
#include "shared/judge/judge.hpp"
#include "shared/judge/likeness.hpp"
#include "shared/kernels/artifact_checks.hpp"

namespace fleet {
namespace {

int passed_cases(const CellResult& result) {
  return result.cases - result.failed_cases;
}

/// A fault ends a trial, so both sides go on from the next case: the head may be broken in all the rest.
bool fails_alike(const Cell& head, const Cell& base, Errand errand, Framework framework, Outcome ours, Strings& notes) {
  const std::size_t cases = agenda_of(head, errand).cases.size();
  while (!is_pass(ours.result.status)) {
    Errand at_base = errand;
    at_base.casting.company = "base";
    const Outcome theirs = run_confirmed(base, at_base, framework);
    if (theirs.machine_fault) head.at.log.remark("the base could not run, so the failure counts as new");
    const Findings& found = ours.result.findings;
    const auto news = std::ranges::find_if(
        found, [&](const Finding& each) { return compare_findings({each}, theirs.result.findings) != Likeness::same; });
    if (news != found.end() && (news != found.begin() || errand.first_case > 0))
      notes.push_back("the base does not share this, in case " + news->case_id + ": " + describe(*news));
    if (!is_failure(ours.result.status) || found.empty() || news != found.end() ||
        passed_cases(ours.result) < passed_cases(theirs.result))
      return false;
    if (!ours.interruption) return true;
    if (theirs.interruption != ours.interruption) return false;

    errand.first_case = *ours.interruption + 1;
    if (errand.first_case >= cases) return true;
    ours = run_confirmed(head, errand, framework);
    if (ours.result.status == CellStatus::timed_out) return false;  // Each more would cost two timeouts.
  }
  return true;
}

/// A backward pass that raises on both sides would hide what has become of the forward pass.
bool forward_fails_alike(const Cell& head, const Cell& base, const Errand& errand, Framework framework,
                         Strings& notes) {
  if (head.op.checks.gradients.empty()) return true;
  std::array forward{head.op, base.op};
  for (OpSpec& op : forward) op.checks = without_gradients(op.checks);
  const Cell ours = head.of(forward[0], head.dtype);
  return fails_alike(ours, base.of(forward[1], base.dtype), errand, framework, run_confirmed(ours, errand, framework),
                     notes);
}

}  // namespace

Base::Base(const Cell& head, bool trusted, const BaseCode& code, const Workshop& workshop)
    : head_(head), workshop_(workshop) {
  const auto found = std::ranges::find(code.ops, head.op.name, &OpSpec::name);
  if (found != code.ops.end() && !found->is<SuiteSpec>()) op_ = as_run_by(*found, arch_of(head.at.device).vendor);
  settle_environment_of_base(op_, head.op);
  revision_ = revision_of(head.at.run, trusted, code.snapshot, code.settings, op_);
  if (!code.fault.empty()) {
    obstacle_ = {BaseState::broken, code.fault};
  } else if (op() == nullptr) {
    obstacle_ = {BaseState::absent, "the base has no such op"};
  } else if (digest_of_arguments(op_) != digest_of_arguments(head.op)) {
    obstacle_ = {BaseState::changed, "the op takes other inputs at the base"};
  }
}

const std::optional<Base::Obstacle>& Base::prepare() {
  if (obstacle_ || cell_) return obstacle_;
  op_.checks.preset_overrides = head_.op.checks.preset_overrides;
  bool is_checked_out = false;
  try {
    Cell cell{{op_, revision_.settings, workshop_.check_out(revision_)}, head_.dtype, head_.at};
    is_checked_out = true;
    const auto* kernel = op_.as<KernelSpec>();
    if (kernel != nullptr && head_.workspace) cell.kernel = compile_kernel(cell, workshop_.host);
    if (kernel != nullptr && !kernel->can_launch())
      obstacle_ = {BaseState::absent, "the base does not launch the kernel"};
    cell_.emplace(cell);
  } catch (const InputError& error) {
    obstacle_ = {BaseState::broken, std::string("at the base, ") + error.what()};
  } catch (const BuildFailure& failure) {
    if (failure.is_of_machine() && !is_checked_out) throw;
    of_build_ = failure.as_result().findings;
    obstacle_ = {BaseState::broken, std::string("at the base, ") + failure.what()};
  }
  return obstacle_;
}

const Cell& Base::cell() const {
  if (!cell_) throw std::logic_error("the base is not prepared");
  return *cell_;
}

const BuiltKernel* Base::kernel() {
  if (op_.is<KernelSpec>()) prepare();
  return cell_ ? cell_->kernel.get() : nullptr;
}

bool Base::shares_unlaunched(const CellResult& failure) {
  if (std::ranges::count(op_.dtypes, head_.dtype) == 0) return false;
  prepare();
  const BuiltKernel* built = kernel();
  return compare_findings(failure.findings, built != nullptr ? check_artifact(*built).findings : of_build_) ==
         Likeness::same;
}

bool Base::shares(const Errand& errand, Outcome& failure) {
  if (std::ranges::count(op_.dtypes, head_.dtype) == 0 || prepare()) return false;
  head_.at.log.remark("running the cell at the base, to see whether its failure is new");
  const std::vector<Framework> frameworks = frameworks_to_run(head_.op);
  bool has_failed = false;
  for (const Framework framework : frameworks) {
    const Outcome ours = frameworks.size() == 1 ? failure : run_confirmed(head_, errand, framework);
    if (!fails_alike(head_, cell(), errand, framework, ours, failure.result.notes)) return false;
    if (ours.interruption && !forward_fails_alike(head_, cell(), errand, framework, failure.result.notes)) return false;
    has_failed = has_failed || !is_pass(ours.result.status);
  }
  return has_failed;
}

}  // namespace fleet
