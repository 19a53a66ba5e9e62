#include "cli/commands/grade.hpp"

#include <unistd.h>

#include <algorithm>

#include "cli/commands/outcome.hpp"
#include "cli/project/project.hpp"
#include "cli/report/summary.hpp"
#include "shared/base/json.hpp"
#include "shared/config/grade.hpp"
#include "shared/report/grades.hpp"

namespace fleet {
namespace {

Strings find_gradable_suites(const Config& config) {
  Strings names;
  for (const Subject& subject : config.subjects) {
    const auto* suite = subject.spec.as<SuiteSpec>();
    if (suite != nullptr && (suite->runner == TestRunner::pytest || suite->runner == TestRunner::command))
      names.push_back(subject.spec.name);
  }
  if (names.empty()) throw InputError("only pytest suites can be graded, and the config has none in [[suites]]");
  return names;
}

/// A subject has to be in one of the suites. Empty if all are.
std::string find_unknown_subject(const Grade& grade, const Strings& subjects) {
  for (const auto& subject : grade.troubles.empty() ? Strings{} : subjects) {
    if (grade.watched > 0 && std::ranges::count(grade.kernels, subject, &KernelGrade::name) == 0) return subject;
  }
  return {};
}

Json grade_as_json(const RunReport& run, const Grade& grade) {
  Json document = grade;
  Json& tests = document["tests"] = Json::array();
  for (const CellReport& cell : run.cells) {
    if (!cell.result.grade) continue;
    for (const TestGrade& test : cell.result.grade->tests) {
      tests.push_back(test);
      tests.back().update({{"suite", cell.op}, {"dtype", cell.dtype}, {"arch", cell.arch}});
    }
  }
  document.update({{"run", run.id}, {"status", run.status}, {"reason", run.reason}});
  return document;
}

int tell_grade(const RunReport& run, const GradeArgs& args, const Console& console) {
  publish_faults(run, console);
  Grade grade = grade_of(run).value_or(Grade{.troubles = {"no test of pytest's passed, so none could be graded"}});
  if (const std::string subject = find_unknown_subject(grade, args.subjects); !subject.empty() && !args.base)
    throw InputError("--subject " + subject + ": " + join(grade.troubles, "; "));
  if (console.json) {
    print_json(grade_as_json(run, grade));
  } else {
    emit(STDOUT_FILENO, '\n' + format_run(run, Painter::for_descriptor(STDOUT_FILENO)));
  }
  if (!grade_of(run)) warn(grade.troubles.front());
  return run.status == RunStatus::passed && !grade.troubles.empty() ? kExitIncomplete : exit_code_of(run.status);
}

}  // namespace

int grade(const GradeArgs& args, const Console& console) {
  std::ranges::for_each(args.subjects, require_subject);
  const Config config = load_project(args.directory, args.overrides).config;
  StartArgs start = static_cast<const StartArgs&>(args);
  const Strings suites = find_gradable_suites(config);
  if (start.selection.ops.empty()) start.selection.ops = suites;
  start.selection.benchmarks.skip = true;

  Strings subjects = config.settings.grade.subjects;
  for (const auto& subject : args.subjects) append_unique(subjects, subject);
  start.overrides.emplace_back(args.base ? "grade.scope=changes" : "grade.scope=all");
  // JSON's strings are TOML's too.
  if (!args.subjects.empty()) start.overrides.push_back("grade.subjects=" + dump_json(subjects));
  if (args.thorough) start.overrides.emplace_back("grade.thorough=true");

  Console telling = console;
  telling.tell = [&](const RunReport& run) { return tell_grade(run, args, console); };
  return is_remote(args) ? submit(start, telling) : run_locally(start, telling);
}

}  // namespace fleet
