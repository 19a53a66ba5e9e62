#include "agent/stages/stages.hpp"

#include <fmt/core.h>

#include "agent/stages/base/accuracy.hpp"
#include "agent/stages/build/compile_ahead.hpp"
#include "agent/stages/build/kernel.hpp"
#include "agent/stages/grade/grading.hpp"
#include "agent/stages/reuse/reuse.hpp"
#include "agent/stages/suite/attempt.hpp"
#include "agent/stages/timing/benchmarks.hpp"
#include "agent/stages/tools/tools.hpp"
#include "agent/trial/confirm.hpp"
#include "agent/trial/explain.hpp"
#include "agent/trial/reproduce.hpp"
#include "shared/arch/selector.hpp"
#include "shared/base/names.hpp"
#include "shared/config/expectations.hpp"
#include "shared/judge/likeness.hpp"
#include "shared/kernels/artifact_checks.hpp"
#include "shared/snapshot/fault_location.hpp"

namespace fleet {
namespace {

/// One try at an op or a kernel.
class Attempt {
 public:
  Attempt(const Shard& shard, const CellAssignment& cell, const OpSpec& op, const Station& at, const Workshop& workshop)
      : shard_(shard),
        assignment_(cell),
        workshop_(workshop),
        op_(as_run_by(op, arch_of(at.device).vendor)),
        cell_{{op_, shard.settings}, cell.dtype, at},
        errand_{.earlier_failures = cell.earlier_failures, .is_compared = shard.base.has_value()} {
    if (shard.base) base_.emplace(cell_, shard.trusted, *shard.base, workshop);
    if (shard.settings.only_case.empty()) return;
    errand_.purpose = Purpose::reproduction;
    errand_.only_case = parse_case(op_, shard.settings.only_case);
  }

  Outcome run() {
    if (build()) {
      test_or_reuse();
      if (has_passed() && !unchecked_.empty()) {
        result_.status = CellStatus::not_tested;
        result_.reason = "its cases passed, but " + unchecked_;
      }
    } else if (is_failure(result_.status)) {
      look_at_base([&](Base& base) { return base.shares_unlaunched(result_); });
    }
    if (cell_.workspace) result_.built_with = cell_.workspace->built_with;
    if (cell_.kernel) report_on_kernel(*cell_.kernel);
    if (auto& failure = result_.failure; failure && cell_.workspace)
      failure->location =
          locate_fault(failure->trace, cell_.workspace->manifest, cell_.workspace->root, cell_.settings.directory);
    return std::move(outcome_);
  }

 private:
  bool has_passed() const { return result_.status == CellStatus::passed; }
  bool is_right() const { return has_passed() || result_.regressed; }

  void test_or_reuse() {
    Reuse reuse(shard_, assignment_, cell_, workshop_);
    if (std::optional<CellResult> earlier = reuse.is_on() ? reuse.find_whole() : std::nullopt) {
      result_ = std::move(*earlier);
      return;
    }
    if (!errand_.only_case) compile_ahead(cell_, op_.variables, workshop_, [](const auto& /*unit*/) { return true; });
    build_solution_ahead(cell_, workshop_);
    run_cases();
    // The base's runners are no part of it.
    std::optional<Footprint> footprint = has_passed() ? reuse.record({{}}, true, false) : std::nullopt;
    std::vector<CompileRecipe> recipes = recipes_of(cell_.at.ledger->usage, cell_.workspace->manifest);
    if (is_failure(result_.status)) look_at_base([&](Base& base) { return base.shares(errand_, outcome_); });
    if (is_failure(result_.status) && !result_.fails_at_base && !errand_.only_case) explain_failure(cell_, outcome_);
    if (has_passed() || result_.status == CellStatus::failed) sanitize();
    if (has_passed()) compare_accuracy_with_base();
    if (is_right() && !result_.simulated) measure();
    if (reuse.is_audited() && is_failure(result_.status)) note_misses(reuse.find_whole() ? 1 : 0, result_);
    if (has_passed()) outcome_.footprint = std::move(footprint);
    outcome_.recipes = std::move(recipes);
  }

  /// False if there is nothing to launch, and the outcome says why.
  bool build() {
    const auto* kernel = op_.as<KernelSpec>();
    try {
      cell_.workspace =
          workshop_.check_out(revision_of(shard_.run, shard_.trusted, shard_.snapshot, shard_.settings, op_));
      if (!shard_.settings.build_command.empty() || shard_.settings.facts.prepares) workshop_.announce_running();
      if (op_.declared_environment && !contains(cell_.python().packages, "numpy"))
        throw InputError("the environment '" + op_.environment +
                         "' has no Python with numpy, which an op needs; add numpy to it");
      // The machine's fault, so another agent may try.
      if (!contains(cell_.python().packages, "numpy"))
        throw std::runtime_error(
            fmt::format("no usable Python ({}: it has no numpy, which an op needs); set FLEET_PYTHON to one with numpy",
                        cell_.python().executable));
      read_preset_overrides();
      if (kernel == nullptr) return true;
      cell_.kernel = compile_kernel(cell_, workshop_.host);
    } catch (const BuildFailure& failure) {
      outcome_ = {failure.as_result(), failure.is_of_machine()};
      return false;
    } catch (const InputError& error) {
      outcome_ = {{CellStatus::error, error.what()}, !cell_.workspace};
      return false;
    }
    result_ = check_artifact(*cell_.kernel);
    if (result_.status == CellStatus::failed) return false;
    unchecked_ = std::exchange(result_, {CellStatus::not_tested, kNoLaunch}).reason;
    return kernel->can_launch();
  }

  /// From the nearest pyproject.toml, at or above the config.
  void read_preset_overrides() {
    if (op_.checks.preset != TolerancePreset::gpucheck) return;
    for (fs::path folder = shard_.settings.directory;; folder = folder.parent_path()) {
      const fs::path file = (folder / "pyproject.toml").lexically_normal();
      const std::optional<std::string> text = read_file_within(cell_.workspace->root, file);
      if (text) op_.checks.preset_overrides = read_gpucheck_overrides(*text, file);
      if (text || folder.empty()) return;
    }
  }

  const ExpectedFailure* find_expected_failure() const {
    const Device& device = cell_.at.device;
    const auto is_here = [&](const std::string& arch) { return selects(arch, arch_of(device), device.card); };
    const auto found = std::ranges::find_if(op_.expected_failures, [&](const ExpectedFailure& each) {
      return (each.archs.empty() || std::ranges::any_of(each.archs, is_here)) &&
             (each.dtypes.empty() || std::ranges::count(each.dtypes, cell_.dtype) > 0);
    });
    return found != op_.expected_failures.end() ? &*found : nullptr;
  }

  void run_cases() {
    const ExpectedFailure* expected = find_expected_failure();
    errand_.is_expected_to_fail = expected != nullptr;
    outcome_ = errand_.only_case ? reproduce(cell_, errand_).outcome : run_cell(cell_, errand_);
    for (const auto& [name, content] : std::exchange(outcome_.files, {})) {
      std::ssize(content) <= kMaxFileBytes ? workshop_.keep(name, content)
                                           : result_.notes.push_back(name + " is too large to keep");
    }
    if (expected == nullptr) return;
    if (has_passed() && !errand_.only_case)
      result_.notes.push_back("it is expected to fail, but passes now, so remove this xfail: " + expected->reason);
    if (!is_failure(result_.status) || result_.cases == 0) return;
    result_.notes.push_back("it fails as expected: " + expected->reason);
    result_.status = CellStatus::xfailed;
  }

  /// Whatever goes wrong there, the head's failure stands.
  void look_at_base(const std::function<bool(Base&)>& shares) {
    try {
      result_.fails_at_base = false;
      result_.fails_at_base = base_ && shares(*base_);
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      cell_.at.log.remark(std::string("the base could not run, so the failure counts as new: ") + error.what());
    }
  }

  /// A failure that the base shares is no excuse for what a sanitizer finds beside it.
  void sanitize() {
    const std::ptrdiff_t known = std::ssize(result_.findings);
    run_sanitizers(cell_, errand_, workshop_.host, workshop_.keep, outcome_);
    const Findings found(result_.findings.begin() + known, result_.findings.end());
    if (!result_.fails_at_base || found.empty()) return;
    look_at_base([&](Base& base) {
      Errand errand = errand_;
      errand.casting = Casting::of_stand_in(base.cell());
      Outcome at_base{{CellStatus::failed}};
      run_sanitizers(cell_, errand, workshop_.host, [](const auto& /*name*/, const auto& /*log*/) {}, at_base);
      return compare_findings(found, at_base.result.findings) == Likeness::same;
    });
  }

  void compare_accuracy_with_base() {
    const Clock::time_point start = Clock::now();
    if (base_) compare_accuracy(cell_, errand_, *base_, result_);
    result_.seconds += since(start).count();
  }

  void measure() {
    run_benchmarks(cell_, base_ ? &*base_ : nullptr, workshop_.host, outcome_);
    if (is_right()) run_profilers(cell_, workshop_.host, workshop_.keep, result_);
  }

  void report_on_kernel(const BuiltKernel& built) {
    KernelReport& report = result_.kernel.emplace(report_on(built, std::get<KernelSpec>(op_.body)));
    if (const std::optional<Api> api = built.source.api_on(cell_.at.device)) report.api = name_of(*api);
    if (const BuiltKernel* before = base_ ? base_->kernel() : nullptr)
      report.change = describe_change(report.base_resources.emplace(before->resources()), report.resources);
  }

  const Shard& shard_;
  const CellAssignment& assignment_;
  const Workshop& workshop_;
  OpSpec op_;
  Cell cell_;
  Errand errand_;
  std::optional<Base> base_;
  Outcome outcome_;
  CellResult& result_ = outcome_.result;
  /// Why some artifact checks could not be made; empty if all could.
  std::string unchecked_;
};

}  // namespace

Outcome run_stages(const Shard& shard, const CellAssignment& cell, const OpSpec& op, const Station& at,
                   const Workshop& workshop) {
  if (!op.is<SuiteSpec>()) return Attempt(shard, cell, op, at, workshop).run();
  Outcome outcome = attempt_suite(shard, op, cell, at, workshop);
  if (!outcome.machine_fault) grade_suite(shard, op, cell, at, workshop, outcome.result);
  return outcome;
}

}  // namespace fleet
