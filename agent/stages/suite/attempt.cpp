#include "agent/stages/suite/attempt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "agent/stages/build/compile_ahead.hpp"
#include "agent/stages/suite/examination.hpp"
#include "agent/stages/suite/harvest.hpp"
#include "agent/stages/suite/order.hpp"
#include "agent/stages/suite/reused_tests.hpp"
#include "agent/stages/suite/sanitizing.hpp"
#include "agent/stages/suite/timing.hpp"
#include "shared/suites/conclusion.hpp"
#include "shared/suites/coverage.hpp"
#include "shared/suites/left_state.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostArtifacts = 200;
constexpr std::size_t kLongestArtifactName = 150;

SuiteSurvey survey_of(const Sitting& sitting, double seconds) {
  SuiteSurvey survey;
  std::set<std::string> files;
  std::set<std::string> groups;
  double in_tests = 0;
  for (const TestResult& test : sitting.tests) {
    files.insert(test.file);
    groups.insert(group_of(test));
    in_tests += test.seconds;
  }
  for (const TestPlace& test : sitting.deselected) {
    survey.deselected.push_back(test.name);
    files.insert(test.file);
  }
  files.erase("");
  survey.files.assign(files.begin(), files.end());
  survey.gains_from_parts = groups.size() > 1 && in_tests > seconds - in_tests;
  return survey;
}

Revision head_of(const Shard& shard, const OpSpec& op, const CellAssignment& cell) {
  Revision revision = revision_of(shard.run, shard.trusted, shard.snapshot, shard.settings, op);
  // What the other parts have left is not undone while anything holds their workspace.
  if (cell.part && cell.part->joins_parts) revision.owner = join({"joined", op.name, name_of(cell.dtype)}, "\n");
  return revision;
}

class SuiteAttempt {
 public:
  SuiteAttempt(const Shard& shard, const OpSpec& op, const CellAssignment& cell, const Station& at,
               const Workshop& workshop)
      : shard_(shard),
        workshop_(workshop),
        head_(op, head_of(shard, op, cell), cell.dtype, at, workshop),
        reused_(shard, cell, head_, workshop) {
    head_.quarantines = cell.quarantines;
    head_.on_failure = [this](const TestResult& test) {
      if (head_.suite().retries == 0 && head_.quarantine_of(test) == nullptr) workshop_.announce_failure(test.name);
    };
  }

  Outcome run(const CellAssignment& cell) {
    if (std::optional<CellResult> earlier = cell.part ? std::nullopt : reused_.begin()) return {std::move(*earlier)};
    const bool lists = !cell.part && cell.mode == SuiteMode::split && examination_.can_list();
    if (!lists) compile_ahead_for(cell.part);
    workshop_.announce_running();
    const Harvest artifacts(head_, head_.suite().artifacts, false);
    Outcome outcome = cell.part ? run_part(*cell.part, cell.mode) : (lists ? list(cell) : run_whole(cell));
    keep_artifacts(artifacts, cell.part.has_value(), outcome);
    outcome.recipes = recipes_of(head_.cell().at.ledger->usage, head_.workspace().manifest);
    return outcome;
  }

 private:
  void compile_ahead_for(const std::optional<SuitePart>& part) {
    std::set<std::string> files;
    for (const auto& name : part ? part->tests : Strings{})
      files.insert(head_.find_file(name.substr(0, name.find("::"))));
    if (!shard_.settings.only_tests.empty()) return;
    compile_ahead(head_.cell(), head_.command({}).variables, workshop_,
                  [&](const std::string& file) { return part ? files.contains(file) : reused_.may_run(file); });
  }

  Outcome list(const CellAssignment& cell) {
    Sitting listing = examination_.list();
    std::ranges::move(reused_.take(listing), std::back_inserter(listing.tests));
    CellResult result = listing.trouble.value_or(CellResult{CellStatus::not_tested});
    result.seconds = examination_.spent().count();
    result.survey = survey_of(listing, result.seconds);
    const Strings names = names_of(listing.tests, is_waiting);
    if (names.empty()) {
      result.findings = findings_of(listing.tests);
      Outcome outcome{conclude_suite(std::move(listing.tests), {result}, head_.suite())};
      if (!listing.trouble) outcome.footprint = reused_.record(outcome.result.tests, outcome.result);
      return outcome;
    }
    // The coordinator hands parts their tests by name, and would know these only masked.
    if (const std::string all = join(names, "\n"); listing.is_indivisible || workshop_.masker.mask(all) != all)
      return run_whole(cell);
    result.tests = std::move(listing.tests);
    return {.result = result, .most_parts = head_.suite().most_parts};
  }

  Outcome run_part(const SuitePart& part, SuiteMode mode) {
    if (part.counts_base) {
      CellResult result{.status = CellStatus::passed, .cases = 1};
      result.survey = SuiteSurvey{.at_base = count_base(part.skipped)};
      return {result};
    }
    if (part.tests.empty()) return time();
    Sitting sitting = examination_.run(part.tests);
    const auto is_edited = [&](const TestResult& test) { return has_failed(test) && is_touched(test.file); };
    const bool is_untried = part.is_untried || std::ranges::any_of(sitting.tests, is_edited);
    const bool may_be_the_split = is_untried && is_failure(status_of(sitting.tests)) && !sitting.trouble;
    const bool was_the_split = may_be_the_split && recover_from_split(examination_, sitting.tests);
    // Names that vary from process to process cannot be handed out.
    const bool has_other_names = !sitting.trouble && std::ranges::any_of(sitting.tests, is_waiting);
    SuiteSurvey survey{.left_state = left_state()};
    const bool shows_order = was_the_split || has_other_names || has_files_in_common();
    if (mode == SuiteMode::split) survey.part_files = digest_files(head_.cell().at.ledger->usage, workshop_.masker);
    std::vector<TestResult> spoilt = sitting.trouble ? std::vector<TestResult>{} : check_reused(sitting.tests);
    const bool order_matters = shows_order || !spoilt.empty();
    fill_in(sitting.tests, std::move(spoilt));
    if (order_matters) survey.order = FileOrder::matters;
    Outcome outcome = judge(std::move(sitting));
    // Each of several parts would stand for the whole cell.
    if (outcome.footprint && !outcome.footprint->has_collected) outcome.footprint.reset();
    if (order_matters || survey.part_files) outcome.result.survey = std::move(survey);
    return outcome;
  }

  Outcome run_whole(const CellAssignment& cell) {
    Sitting sitting = examination_.run_all();
    const double seconds = examination_.spent().count();
    std::vector<TestResult> reused = reused_.take(sitting);
    const bool is_sound = !sitting.trouble && std::ranges::none_of(sitting.tests, is_unloaded);
    const FileOrder order = is_sound ? weigh_order(sitting.tests, cell.mode, !reused.empty()) : FileOrder::unknown;
    const auto spoilt = is_sound && !reused.empty() ? check_reused(sitting.tests) : std::vector<TestResult>{};
    std::ranges::move(reused, std::back_inserter(sitting.tests));
    fill_in(sitting.tests, spoilt);
    SuiteSurvey survey = survey_of(sitting, seconds);
    survey.order = !spoilt.empty() || has_files_in_common() ? FileOrder::matters : order;
    survey.left_state = left_state();
    if (is_sound && cell.counts_base && examination_.can_list())
      survey.at_base = count_base(names_of(sitting.tests, std::not_fn(has_counted)));

    Outcome tested = judge(std::move(sitting));
    if (tested.machine_fault) return {{CellStatus::error, tested.result.reason}, true};
    tested.result.survey = std::move(survey);
    std::vector<TestResult> tests = std::exchange(tested.result.tests, {});
    const bool is_timed = !head_.suite().timings.empty() && !shard_.settings.benchmarks.skip &&
                          shard_.settings.only_tests.empty() && stands(tested.result);
    Outcome outcome = is_timed ? time() : Outcome{};
    outcome.result = conclude_suite(std::move(tests), {tested.result, outcome.result}, head_.suite());
    outcome.footprint = std::move(tested.footprint);
    return outcome;
  }

  /// Whether that file of tests differs from the base's, or a helper does that it may use.
  bool is_touched(const std::string& file) const {
    const std::optional<Strings>& changed = shard_.settings.facts.changed_files;
    const std::string own = fs::path(file).lexically_relative(shard_.settings.directory);
    return changed && std::ranges::any_of(*changed, [&](const std::string& path) {
             return path == own || (is_helper_of_tests(path) && !looks_like_tests(path));
           });
  }

  bool has_files_in_common() const { return head_.cell().at.ledger->usage.has_files_in_common; }

  LeftState left_state() const { return sum_up(head_.cell().at.ledger->usage.state_changes); }

  /// The tests that fail once those which ran, and those which were reused, meet.
  std::vector<TestResult> check_reused(const std::vector<TestResult>& ran) {
    std::vector<TestResult> failed = reused_.check_leftovers(ran, examination_);
    fill_in(failed, reused_.check_cures(ran, examination_));
    return failed;
  }

  /// Where tests were left out, it may mend the results of those that needed them.
  FileOrder weigh_order(std::vector<TestResult>& tests, SuiteMode mode, bool is_partial) {
    if (!is_failure(status_of(tests)))
      return !is_partial && is_pass(status_of(tests)) ? FileOrder::harmless : FileOrder::unknown;
    if (is_partial) return recover_from_split(examination_, tests) ? FileOrder::matters : FileOrder::unknown;
    return mode == SuiteMode::order_check ? check_order(examination_, tests) : FileOrder::unknown;
  }

  /// Whether nothing in it blocks.
  bool stands(const CellResult& result) const {
    return is_pass(result.status) || (result.fails_at_base && shard_.settings.fail_on == FailOn::new_only);
  }

  /// As a part's result.
  Outcome judge(Sitting sitting) {
    Outcome outcome{sitting.trouble.value_or(CellResult{status_of(sitting.tests)})};
    CellResult& result = outcome.result;
    result.cases = static_cast<int>(sitting.tests.size());
    result.seconds = examination_.spent().count();
    if (!sitting.trouble) outcome.footprint = reused_.record(sitting.tests, result);
    reused_.audit(sitting.tests, result);
    result.fails_at_base = !sitting.trouble && is_failure(result.status) && base_fails_alike(sitting.tests);
    result.findings = findings_of(sitting.tests);
    result.tests = std::move(sitting.tests);
    if (stands(result)) sanitize_suite(head_, workshop_.keep, outcome);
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
    if (base_) return SuiteBase{&*base_};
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

  /// Whatever goes wrong there, the head's result stands.
  void look_at_base(const std::string& purpose, const std::function<void(Examination&)>& look) {
    try {
      const std::optional<SuiteBase> base = prepare_base();
      if (!base || base->built == nullptr) return;
      head_.cell().at.log.remark(purpose);
      Examination examination(*base->built);
      look(examination);
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      head_.cell().at.log.remark(std::string("the base could not run: ") + error.what());
    }
  }

  bool base_fails_alike(std::vector<TestResult>& tests) {
    const auto tells_why = [&](const TestResult& test) {
      return has_failed(test) && !is_unloaded(test) && (examination_.can_list() || test.name != head_.op().name);
    };
    if (std::ranges::none_of(tests, tells_why)) return false;
    look_at_base("running the failed tests at the base, to see whether their failure is new",
                 [&](Examination& base) { base.mark_new_failures(tests); });
    // An observed command may have more to do, which it does not get to on either side.
    const bool is_all_seen = examination_.can_list() || !head_.suite().results.empty();
    return is_all_seen && std::ranges::all_of(tests, [](const TestResult& test) {
             return !has_failed(test) || test.is_new == std::optional(false);
           });
  }

  /// Of the base's tests, only those that were `skipped` here run, to see whether they skip there too.
  std::optional<std::vector<TestPlace>> count_base(const Strings& skipped) {
    std::optional<std::vector<TestPlace>> places;
    look_at_base("counting the base's tests", [&](Examination& base) {
      if (!base.can_list()) return;
      std::vector<TestResult> tests = base.list().tests;
      const std::set<std::string> doubted(skipped.begin(), skipped.end());
      const Strings tried =
          names_of(tests, [&](const TestResult& test) { return is_waiting(test) && doubted.contains(test.name); });
      if (!tried.empty()) fill_in(tests, base.run_once(tried).tests);
      std::vector<TestPlace>& found = places.emplace();
      for (const TestResult& test : tests) {
        if ((is_waiting(test) || has_counted(test)) && !is_unloaded(test)) found.push_back({test.name, test.file});
      }
    });
    return places;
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
  ReusedTests reused_;
  Examination examination_{head_};
  OpSpec base_op_;
  std::optional<BuiltSuite> base_;
};

}  // namespace

Outcome attempt_suite(const Shard& shard, const OpSpec& op, const CellAssignment& cell, const Station& at,
                      const Workshop& workshop) {
  try {
    return SuiteAttempt(shard, op, cell, at, workshop).run(cell);
  } catch (const BuildFailure& failure) {
    return {failure.as_result(), failure.is_of_machine()};
  }
}

}  // namespace fleet
