#include "agent/suite/attempt.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/suite/examination.hpp"
#include "agent/suite/harvest.hpp"
#include "agent/suite/timing.hpp"
#include "shared/suites/conclusion.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostArtifacts = 200;
constexpr std::size_t kLongestArtifactName = 150;

class SuiteAttempt {
 public:
  SuiteAttempt(const Job& job, Machine& machine, const KeepArtifact& keep)
      : job_(job), machine_(machine), keep_(keep), head_(job, machine.host, machine.workspaces, job.shard, job.op) {}

  Outcome run(const std::optional<SuitePart>& part) {
    const Harvest artifacts(head_, head_.suite().artifacts, false);
    Outcome outcome;
    if (part) {
      outcome = part->tests.empty() ? time() : Outcome{test(part->tests)};
    } else {
      outcome = head_.suite().runner == TestRunner::command ? run_whole() : list();
    }
    keep_files(artifacts, outcome.result.notes);
    if (!job_.shard.settings.sanitizers.empty())
      outcome.result.notes.emplace_back("sanitizers are not applied to a suite");
    return outcome;
  }

 private:
  Outcome list() const {
    Examination examination(head_);
    Sitting listing = examination.list();
    CellResult result = listing.trouble.value_or(CellResult{CellStatus::not_tested});
    result.seconds = examination.spent().count();
    const bool is_broken = listing.trouble || is_failure(status_of(listing.tests));
    // What could not be collected is the whole story, as it is to pytest.
    if (is_broken)
      std::erase_if(listing.tests, [](const TestResult& test) { return test.status == TestStatus::not_run; });
    if (std::ranges::count(listing.tests, TestStatus::not_run, &TestResult::status) == 0) {
      result = conclude_suite(std::move(listing.tests), {result});
      result.fails_at_base = false;
      return {result};
    }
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
    result.tests = std::move(sitting.tests);
    return result;
  }

  Outcome run_whole() {
    CellResult tested = test({});
    std::vector<TestResult> tests = std::exchange(tested.tests, {});
    const bool is_timed = !head_.suite().timings.empty() && !job_.shard.settings.benchmarks.skip;
    const bool is_excused = tested.fails_at_base && job_.shard.settings.fail_on == FailOn::new_only;
    Outcome outcome = (is_pass(tested.status) || is_excused) && is_timed ? time() : Outcome{};
    outcome.result = conclude_suite(std::move(tests), {tested, outcome.result});
    return outcome;
  }

  Outcome time() {
    Outcome outcome = time_suite(head_, prepare_base());
    outcome.result.cases = 1;
    if (is_pass(outcome.result.status) || outcome.result.regressed) profile_suite(head_, keep_, outcome.result);
    return outcome;
  }

  /// Nothing in a run without a base.
  std::optional<SuiteBase> prepare_base() {
    if (!job_.shard.base) return std::nullopt;
    const BaseCode& code = *job_.shard.base;
    if (!code.fault.empty())
      return SuiteBase{nullptr, BaseState::broken, "the base's config cannot be read: " + code.fault};
    const auto op = std::ranges::find(code.ops, job_.op.name, &OpSpec::name);
    if (op == code.ops.end() || !op->suite) return SuiteBase{nullptr, BaseState::absent, "the base has no such suite"};
    const Shard shard{
        .run = job_.shard.run, .snapshot = code.snapshot, .trusted = job_.shard.trusted, .settings = code.settings};
    try {
      return SuiteBase{&base_.emplace(job_, machine_.host, machine_.workspaces, shard, *op)};
    } catch (const BuildFailure& failure) {
      if (failure.status() == CellStatus::error) throw std::runtime_error(failure.what());
      return SuiteBase{nullptr, BaseState::broken, std::string("at the base, ") + failure.what()};
    }
  }

  /// Whatever goes wrong here, the head's failure stands.
  bool base_fails_alike(const std::vector<TestResult>& tests) {
    try {
      const std::optional<SuiteBase> base = prepare_base();
      if (!base || base->stage == nullptr) return false;
      job_.log.remark("running the failed tests at the base, to see whether their failure is new");
      return Examination(*base->stage).fails_alike(tests);
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      job_.log.remark(std::string("the base could not run, so the failure counts as new: ") + error.what());
      return false;
    }
  }

  void keep_files(const Harvest& artifacts, Strings& notes) const {
    std::size_t kept = 0;
    Strings left_out;
    for (const fs::path& file : artifacts.fresh_files()) {
      std::string name = artifacts.name_of(file);
      std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '_');
      const auto content =
          kept < kMostArtifacts && name.size() <= kLongestArtifactName ? head_.read(file) : std::nullopt;
      content ? keep_(name, *content) : left_out.push_back(abridged(name, kLongestArtifactName));
      kept += content ? 1 : 0;
    }
    if (!left_out.empty())
      notes.push_back(
          fmt::format("these artifacts are too many or too large, or their names too long: {}", some_of(left_out)));
  }

  const Job& job_;
  Machine& machine_;
  const KeepArtifact& keep_;
  Stage head_;
  std::optional<Stage> base_;
};

}  // namespace

Outcome attempt_suite(const Job& job, Machine& machine, const std::optional<SuitePart>& part, const KeepArtifact& keep,
                      const std::function<void()>& on_built) {
  try {
    SuiteAttempt attempt(job, machine, keep);
    on_built();
    return attempt.run(part);
  } catch (const BuildFailure& failure) {
    return {failure.as_result(), failure.status() == CellStatus::error};
  }
}

}  // namespace fleet
