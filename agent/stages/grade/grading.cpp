// The other side of this is fleet_runner/grade_plugin.py.

#include "agent/stages/grade/grading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/stages/suite/built_suite.hpp"
#include "agent/trial/presence.hpp"
#include "shared/base/json.hpp"
#include "shared/suites/grades.hpp"

namespace fleet {
namespace {

constexpr const char* kGradePlugin = "fleet_runner.grade_plugin";
/// With the tests' own run, that is five times their cost.
constexpr double kCostInRuns = 4;
constexpr double kLeastBudget = 30;
/// For the plugin to write its report once its time is up.
constexpr Seconds kGrace{10};
/// The tests' results travel in the same message, which must not be refused.
constexpr std::size_t kLargestReport = std::size_t{16} << 20U;

/// What the plugin has found so far.
struct Progress {
  Grade grade;
  bool is_over = false;
  FLEET_MEMBERS(grade, is_over);
};

/// Only pytest can be graded, which may also stand behind a plain command.
Strings find_tests_to_grade(const OpSpec& op, const CellResult& result) {
  const auto& suite = std::get<SuiteSpec>(op.body);
  Strings names;
  if (suite.runner != TestRunner::pytest && (suite.runner != TestRunner::command || !suite.results.empty()))
    return names;
  for (const TestResult& test : result.tests) {
    if (test.status == TestStatus::passed && test.name != op.name) names.push_back(test.name);
  }
  return names;
}

void make_storable(Grade& grade) {
  for (TestGrade& test : grade.tests) {
    test.name = storable(test.name);
    for (KernelTrials& trials : test.kernels) trials.name = storable(trials.name);
  }
  for (KernelGrade& kernel : grade.kernels) kernel.name = storable(kernel.name);
  for (std::string& trouble : grade.troubles) trouble = abridged(trouble, 500);
  grade.unlaunched.clear();
}

class Grading {
 public:
  explicit Grading(const BuiltSuite& built) : built_(built), spec_(built.cell().settings.grade) {}

  /// A spoil that ends the process costs one rerun: the next process goes on from the plugin's journal.
  Grade run(const Strings& names, double their_seconds) {
    const Station& at = built_.cell().at;
    const Presence present(at);
    const SlotGate::Hold slot(at.share.slots, false, at.stop);
    const Clock::time_point start = Clock::now();
    leave_request(names, their_seconds);
    Progress progress;
    for (std::size_t journalled = 0; !progress.is_over;) {
      const CommandEnd end = built_.run(command(Seconds(spec_.timeout) + kGrace - since(start)));
      progress = read_progress();
      const std::size_t before = std::exchange(journalled, built_.read(journal_file()).value_or("").size());
      if (progress.is_over || (!end.has_timed_out && journalled > before)) continue;
      progress.grade.troubles.push_back(
          end.has_timed_out
              ? fmt::format("it took longer than grade.timeout = {:g} s", spec_.timeout)
              : fmt::format("pytest {} before it had graded: {}", end.describe(), end.output.last_line()));
      break;
    }
    progress.grade.seconds = since(start).count();
    return std::move(progress.grade);
  }

 private:
  fs::path request_file() const { return built_.output_folder() / ".grade-request"; }
  fs::path journal_file() const { return built_.output_folder() / ".grade-journal"; }
  fs::path report_file() const { return built_.output_folder() / ".grade-report"; }

  void leave_request(const Strings& names, double their_seconds) const {
    // What blocks a merge must not depend on the machine's load.
    const bool is_thorough = spec_.thorough || !spec_.fail_on.empty();
    const RunFacts& facts = built_.cell().settings.facts;
    UserCommand writing = built_.command({"/bin/sh", "-c", "cat >\"$0\"", request_file()});
    writing.patience = Seconds(spec_.timeout) + kGrace;
    writing.input = dump_json(
        {{"tests", names},
         {"subjects", spec_.subjects},
         {"changed_files", spec_.scope == GradeScope::changes ? facts.changed_files : std::nullopt},
         {"root", built_.workspace().root.string()},
         {"directory", built_.directory().string()},
         {"journal", journal_file().string()},
         {"report", report_file().string()},
         {"on_gpu", built_.cell().at.device.is_gpu()},
         {"started_at", Seconds(std::chrono::system_clock::now().time_since_epoch()).count()},
         {"budget", is_thorough ? std::nullopt : std::optional(std::max(kLeastBudget, kCostInRuns * their_seconds))},
         {"timeout", spec_.timeout},
         {"test_timeout", built_.test_timeout()}});
    if (const CommandEnd end = built_.run(writing); !end.ok())
      throw std::runtime_error("its request could not be written: " + end.output.last_line());
  }

  UserCommand command(Seconds patience) const {
    UserCommand command = built_.command(built_.suite().command);
    const auto extend = [&](const char* name, const char* separator, const std::string& item) {
      std::string& list = command.variables[name];
      list += (list.empty() ? "" : separator) + item;
    };
    extend("PYTHONPATH", ":", built_.host().runner_folder());
    extend("PYTEST_PLUGINS", ",", kGradePlugin);
    command.variables["FLEET_GRADE_REQUEST"] = request_file();
    command.patience = patience;
    return command;
  }

  Progress read_progress() const {
    const std::string text = built_.read(report_file()).value_or("{}");
    if (text.size() > kLargestReport) throw std::runtime_error("its report is too large; grade fewer tests at once");
    return parse_json(text).get<Progress>();
  }

  const BuiltSuite& built_;
  const GradeSpec& spec_;
};

/// Such a suite has Python tests that `fail_on` is meant for.
bool hides_its_tests(const SuiteSpec& suite) {
  return suite.runner == TestRunner::unittest ||
         (!suite.results.empty() && join(suite.command, " ").find("pytest") != std::string::npos);
}

/// Why a grading proves less than `fail_on` asks.
Strings find_gaps(const Grade& grade, bool is_of_all_tests) {
  Strings gaps = grade.troubles;
  const auto has = [&](GradeState state) { return std::ranges::count(grade.tests, state, &TestGrade::state) > 0; };
  if (has(GradeState::out_of_time)) gaps.emplace_back("some tests were left for lack of time");
  if (has(GradeState::unrepeatable)) gaps.emplace_back("some tests fail when they run again");
  if (gaps.empty() && is_of_all_tests && !grade.kernels.empty() && !has(GradeState::graded))
    gaps.emplace_back("no test launches a kernel that could be spoiled");
  return gaps;
}

void enforce(const Spoils& fail_on, const Grade& grade, const Strings& gaps, CellResult& result) {
  const auto has_any = [&](const Spoils& spoils) {
    return std::ranges::find_first_of(spoils, fail_on) != spoils.end();
  };
  Strings blind;
  for (const TestGrade& test : grade.tests) {
    if (has_any(test.misses)) blind.push_back(abridged(test.name, 150));
  }
  if (blind.empty() && (gaps.empty() || !is_pass(result.status))) return;
  result.status = blind.empty() ? CellStatus::not_tested : CellStatus::failed;
  result.fails_at_base = false;
  result.reason += result.reason.empty() ? "" : "\n";
  result.reason += blind.empty() ? "grade.fail_on is set, and grading did not finish: " + join(gaps, "; ")
                                 : "these tests miss what grade.fail_on names: " + some_of(blind);
}

}  // namespace

void grade_suite(const Shard& shard, const OpSpec& op, const CellAssignment& cell, const Station& at,
                 const Workshop& workshop, CellResult& result) {
  const GradeSpec& spec = shard.settings.grade;
  if (spec.scope == GradeScope::none || (spec.scope == GradeScope::changes && !shard.base)) return;
  const Strings names = find_tests_to_grade(op, result);
  if (hides_its_tests(std::get<SuiteSpec>(op.body)) && !spec.fail_on.empty())
    enforce(spec.fail_on, {}, {"only pytest can be graded, and only without 'results'"}, result);
  if (names.empty()) return;
  at.log.remark("grading " + count_of(names.size(), "test") + ", with the outputs of their kernels spoiled");
  Grade grade;
  try {
    // Under another name it has a working folder of its own, so no real test or artifact meets what it writes.
    OpSpec apart = op;
    apart.name += "\ngraded";
    const BuiltSuite built(apart, revision_of(shard.run, shard.trusted, shard.snapshot, shard.settings, op), cell.dtype,
                           at, workshop);
    grade = Grading(built).run(names, result.seconds);
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    grade.troubles = {std::string("it could not be graded: ") + error.what()};
  }
  make_storable(grade);
  if (!spec.fail_on.empty())
    enforce(spec.fail_on, grade, find_gaps(grade, spec.scope == GradeScope::all && !cell.part), result);
  result.grade = std::move(grade);
  if (!cell.part) result.grade = merge_grades({&result}, names.size());
}

}  // namespace fleet
