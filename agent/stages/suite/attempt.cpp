#include "agent/stages/suite/attempt.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/stages/suite/examination.hpp"
#include "agent/stages/suite/harvest.hpp"
#include "agent/stages/suite/timing.hpp"
#include "shared/suites/conclusion.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostArtifacts = 200;
constexpr std::size_t kLongestArtifactName = 150;

class SuiteAttempt {
 public:
  SuiteAttempt(const Shard& shard, const OpSpec& op, DType dtype, const Station& at, const Workshop& workshop)
      : shard_(shard),
        workshop_(workshop),
        head_(op, revision_of(shard.run, shard.trusted, shard.snapshot, shard.settings, op), dtype, at, workshop) {}

  Outcome run(const std::optional<SuitePart>& part) {
    const Harvest artifacts(head_, head_.suite().artifacts, false);
    Outcome outcome;
    if (part) {
      outcome = part->tests.empty() ? time() : Outcome{test(part->tests)};
    } else {
      outcome = head_.suite().runner == TestRunner::command ? run_whole({}) : list();
    }
    keep_artifacts(artifacts, part.has_value(), outcome);
    if (!shard_.settings.sanitizers.empty()) outcome.result.notes.emplace_back("sanitizers are not applied to a suite");
    return outcome;
  }

 private:
  Outcome list() {
    Examination examination(head_);
    Sitting listing = examination.list();
    CellResult result = listing.trouble.value_or(CellResult{CellStatus::not_tested});
    result.seconds = examination.spent().count();
    const bool is_broken = listing.trouble || is_failure(status_of(listing.tests));
    // What could not be collected is the whole story, as it is to pytest.
    if (is_broken)
      std::erase_if(listing.tests, [](const TestResult& test) { return test.status == TestStatus::not_run; });
    if (std::ranges::count(listing.tests, TestStatus::not_run, &TestResult::status) == 0) {
      result.findings = findings_of(listing.tests);
      result = conclude_suite(std::move(listing.tests), {result});
      result.fails_at_base = false;
      return {result};
    }
    Strings names;
    for (const TestResult& test : listing.tests) {
      if (test.status == TestStatus::not_run) names.push_back(test.name);
    }
    // The coordinator hands parts their tests by name, and would know these only masked.
    if (const std::string all = join(names, "\n"); workshop_.masker.mask(all) != all) return run_whole(names);
    result.tests = std::move(listing.tests);
    return {.result = result, .most_parts = listing.is_indivisible ? 1 : head_.suite().most_parts};
  }

  /// As a part's result.
  CellResult test(const Strings& names) {
    Examination examination(head_);
    Sitting sitting = examination.run(names);
    CellResult result = sitting.trouble.value_or(CellResult{status_of(sitting.tests)});
    result.cases = static_cast<int>(sitting.tests.size());
    result.seconds = examination.spent().count();
    result.fails_at_base = !sitting.trouble && is_failure(result.status) && base_fails_alike(sitting.tests);
    result.findings = findings_of(sitting.tests);
    result.tests = std::move(sitting.tests);
    return result;
  }

  Outcome run_whole(const Strings& names) {
    CellResult tested = test(names);
    std::vector<TestResult> tests = std::exchange(tested.tests, {});
    const bool is_timed = !head_.suite().timings.empty() && !shard_.settings.benchmarks.skip;
    const bool is_excused = tested.fails_at_base && shard_.settings.fail_on == FailOn::new_only;
    Outcome outcome = (is_pass(tested.status) || is_excused) && is_timed ? time() : Outcome{};
    outcome.result = conclude_suite(std::move(tests), {tested, outcome.result});
    return outcome;
  }

  Outcome time() {
    Outcome outcome = time_suite(head_, prepare_base());
    outcome.result.cases = 1;
    if (is_pass(outcome.result.status) || outcome.result.regressed)
      profile_suite(head_, workshop_.keep, outcome.result);
    return outcome;
  }

  /// Nothing in a run without a base.
  std::optional<SuiteBase> prepare_base() {
    if (!shard_.base) return std::nullopt;
    const BaseCode& code = *shard_.base;
    if (!code.fault.empty()) return SuiteBase{nullptr, BaseState::broken, code.fault};
    const auto op = std::ranges::find(code.ops, head_.op().name, &OpSpec::name);
    if (op == code.ops.end() || !op->is<SuiteSpec>())
      return SuiteBase{nullptr, BaseState::absent, "the base has no such suite"};
    try {
      base_op_ = *op;
      settle_environment_of_base(base_op_, head_.op());
      const Revision revision = revision_of(shard_.run, shard_.trusted, code.snapshot, code.settings, base_op_);
      return SuiteBase{&base_.emplace(base_op_, revision, head_.cell().dtype, head_.cell().at, workshop_)};
    } catch (const BuildFailure& failure) {
      if (failure.is_of_machine()) throw std::runtime_error(failure.what());
      return SuiteBase{nullptr, BaseState::broken, std::string("at the base, ") + failure.what()};
    }
  }

  /// Whatever goes wrong here, the head's failure stands.
  bool base_fails_alike(const std::vector<TestResult>& tests) {
    try {
      const std::optional<SuiteBase> base = prepare_base();
      if (!base || base->built == nullptr) return false;
      head_.cell().at.log.remark("running the failed tests at the base, to see whether their failure is new");
      return Examination(*base->built).fails_alike(tests);
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      head_.cell().at.log.remark(std::string("the base could not run, so the failure counts as new: ") + error.what());
      return false;
    }
  }

  /// Returns what is amiss for a stage that is to get them.
  Strings keep_files(const BuiltSuite& built, const Harvest& artifacts, const std::vector<fs::path>& files,
                     std::string_view prefix) const {
    std::size_t kept = 0;
    Strings left_out;
    Strings masked;
    for (const fs::path& file : files) {
      std::string name = artifacts.name_of(file);
      std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '_');
      const auto content =
          kept < kMostArtifacts && name.size() <= kLongestArtifactName ? built.read(file) : std::nullopt;
      content ? workshop_.keep(std::string(prefix) + name, *content)
              : left_out.push_back(abridged(name, kLongestArtifactName));
      kept += content ? 1 : 0;
      if (content && !workshop_.masker.is_empty() && workshop_.masker.mask(name + *content) != name + *content)
        masked.push_back(name);
    }
    Strings amiss;
    if (!left_out.empty())
      amiss.push_back(
          "these artifacts are too many or too large, lie outside the project, or their names are too long: " +
          some_of(left_out));
    if (!masked.empty())
      amiss.push_back("these artifacts held a secret, or part of one, and are masked: " + some_of(masked));
    return amiss;
  }

  void keep_artifacts(const Harvest& artifacts, bool is_part, Outcome& outcome) {
    const SuiteSpec& suite = head_.suite();
    CellResult& result = outcome.result;
    const bool is_whole = !is_part && outcome.most_parts == 0;
    const Strings amiss = keep_files(head_, artifacts, is_part ? artifacts.fresh_files() : artifacts.made_files(), "");
    if (suite.is_needed && !amiss.empty() && (is_pass(result.status) || outcome.most_parts > 0)) {
      outcome = {{CellStatus::error, "another stage needs its artifacts whole, but " + join(amiss, "; ")}};
      return;
    }
    result.notes.insert(result.notes.end(), amiss.begin(), amiss.end());
    if (!suite.is_needed || !is_whole || !is_pass(result.status) || suite.artifacts.empty()) return;
    if (const Strings idle = artifacts.idle_globs(); !idle.empty())
      result.notes.push_back("no artifact matches " + some_of(idle));
    if (shard_.settings.benchmark_count > 0 || shard_.settings.fail_on == FailOn::new_only) keep_artifacts_of_base();
  }

  /// Without them, the stages that need this one could not be compared with the base.
  void keep_artifacts_of_base() {
    const std::optional<SuiteBase> base = prepare_base();
    if (!base || base->built == nullptr || base->built->suite().runner != TestRunner::command) return;
    head_.cell().at.log.remark("making its artifacts at the base too");
    const Harvest artifacts(*base->built, base->built->suite().artifacts, false);
    const Sitting sitting = Examination(*base->built).run({});
    if (!sitting.trouble && is_pass(status_of(sitting.tests)))
      keep_files(*base->built, artifacts, artifacts.made_files(), kOfBase);
  }

  const Shard& shard_;
  const Workshop& workshop_;
  BuiltSuite head_;
  OpSpec base_op_;
  std::optional<BuiltSuite> base_;
};

}  // namespace

Outcome attempt_suite(const Shard& shard, const OpSpec& op, const CellAssignment& cell, const Station& at,
                      const Workshop& workshop) {
  try {
    SuiteAttempt attempt(shard, op, cell.dtype, at, workshop);
    workshop.announce_running();
    return attempt.run(cell.part);
  } catch (const BuildFailure& failure) {
    return {failure.as_result(), failure.is_of_machine()};
  }
}

}  // namespace fleet
