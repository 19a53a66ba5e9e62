#include "cli/commands/outcome.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/project/commits.hpp"
#include "cli/report/actions.hpp"
#include "cli/report/junit.hpp"
#include "cli/report/progress.hpp"
#include "cli/report/sarif.hpp"
#include "cli/report/summary.hpp"
#include "cli/report/tasks.hpp"
#include "shared/base/json.hpp"
#include "shared/report/markdown.hpp"
#include "shared/report/markdown_text.hpp"
#include "shared/report/test_commands.hpp"

namespace fleet {
namespace {

constexpr Seconds kLongestOutage{300};
/// Lets changes gather, so that a busy run is not asked about after every cell.
constexpr Seconds kPace{0.03};
constexpr Seconds kPacePerCell{2e-5};

void merge(RunReport& run, RunReport update) {
  std::vector<CellReport> cells = std::move(run.cells);
  for (CellReport& cell : update.cells) {
    const auto known = std::ranges::lower_bound(cells, cell.id, {}, &CellReport::id);
    if (known != cells.end() && known->id == cell.id) *known = std::move(cell);
  }
  run = std::move(update);
  run.cells = std::move(cells);
}

void write_report(const char* flag, const fs::path& path, const std::string& content) {
  try {
    if (path.has_parent_path()) fs::create_directories(path.parent_path());
    write_file(path, content);
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("{}: cannot write {}: {}", flag, path.string(), error.code().message()));
  }
}

void write_reports(const RunReport& run, const std::vector<Annotation>& annotations, const Console& console) {
  const bool has_verdict = run.status == RunStatus::passed || run.status == RunStatus::failed;
  const std::string trouble = run.reason.empty() ? "the run has not finished" : run.reason;
  if (!console.junit.empty()) write_report("--junit", console.junit, format_junit(run));
  if (!console.sarif.empty())
    write_report("--sarif", console.sarif, format_sarif(annotations, has_verdict ? "" : trouble));
}

RunReport without_a_run(const std::string& reason) {
  return {.project = "gpufleet", .status = RunStatus::incomplete, .reason = reason};
}

std::vector<Annotation> annotate_error(const std::exception& error) {
  const auto* fault = dynamic_cast<const ConfigError*>(&error);
  if (fault == nullptr || fault->where.line == 0) return {};
  const fs::path file = fs::absolute(fault->where.source);
  // A task's config may lie in an archive.
  const std::string folder = fs::exists(file) ? folder_in_repository(file.parent_path()) : "";
  return {annotate_config_error({folder + file.filename().string(), fault->where.line}, error.what())};
}

}  // namespace

int text_descriptor(const Console& console) {
  return console.json ? STDERR_FILENO : STDOUT_FILENO;
}

void print_json(const Json& document, int indent) {
  std::string text = dump_json(document, indent);
  // The same string to a JSON reader, and no command to a runner of GitHub Actions.
  for (auto at = text.find("##["); at != std::string::npos; at = text.find("##[", at)) text.replace(at, 1, "\\u0023");
  emit(STDOUT_FILENO, text + '\n');
}

int answer(const Console& console, const Json& document, const std::string& text) {
  console.json ? print_json(document) : emit(STDOUT_FILENO, text);
  return kExitPassed;
}

int answer(const Console& console, const Json& document, const std::vector<TableRow>& rows, const char* if_empty) {
  return answer(console, document, rows.size() > 1 ? Painter::for_descriptor(STDOUT_FILENO).table(rows) : if_empty);
}

RunReport follow(Coordinator& coordinator, RunReport run, const Console& console, bool shown) {
  Progress progress(text_descriptor(console));
  const bool is_only_read = shown && !console.json && console.junit.empty() && !console.tell;
  const std::string detail = name_of(is_only_read ? TestDetail::notable : TestDetail::all);
  for (Clock::time_point last_heard = Clock::now(); !is_final(run.status);) {
    if (!sleep_for(kPace + kPacePerCell * run.cells.size(), console.stop)) throw Stopped();
    coordinator.check_alive();
    try {
      const std::string route = fmt::format("/runs/{}?after={}&wait=1&tests={}", run.id, run.revision, detail);
      merge(run, coordinator.api().get(route).get<RunReport>());
      last_heard = Clock::now();
    } catch (const ApiError& error) {
      if (!error.is_transient() || since(last_heard) > kLongestOutage) throw;
      run.waiting = {{static_cast<int>(std::ranges::count_if(
                          run.cells, [](const CellReport& cell) { return !is_final(cell.result.status); })),
                      "the coordinator does not answer"}};
    }
    if (shown) progress.show(run);
  }
  return run;
}

RunReport follow_or_cancel(Coordinator& coordinator, const RunReport& run, const Console& console, bool shown) {
  try {
    return follow(coordinator, run, console, shown);
  } catch (const Stopped&) {
    return coordinator.steadfast_api().post(fmt::format("/runs/{}/cancel", run.id), Json::object()).get<RunReport>();
  }
}

int exit_code_of(RunStatus status) {
  if (status == RunStatus::passed) return kExitPassed;
  return status == RunStatus::failed ? kExitFailed : kExitIncomplete;
}

void publish_faults(const RunReport& run, const Console& console) {
  const std::vector<Annotation> annotations = annotate(run);
  write_reports(run, annotations, console);
  if (is_in_actions() && is_final(run.status)) {
    emit_verbatim(text_descriptor(console), format_workflow_commands(annotations));
    add_to_step_summary(format_markdown(run, {}));
  }
}

int report(const RunReport& run, const Console& console) {
  if (console.tell) return console.tell(run);
  publish_faults(run, console);
  if (console.json) {
    Json document = run;
    for (std::size_t i = 0; i < run.cells.size(); ++i) {
      if (!run.cells[i].result.tests.empty()) document.at("cells").at(i) = with_test_commands(run, run.cells[i]);
    }
    if (is_of_tasks(run)) document["fast_p"] = fast_p(run);
    print_json(document);
  } else {
    emit(STDOUT_FILENO, '\n' + format_run(run, Painter::for_descriptor(STDOUT_FILENO)));
  }
  return exit_code_of(run.status);
}

void reserve_reports(const Console& console) {
  write_reports(without_a_run("the run did not finish"), {}, console);
}

void report_error(const Console& console, const std::exception& error) {
  const std::string message = error.what();
  const Painter paint = Painter::for_descriptor(STDERR_FILENO);
  emit(STDERR_FILENO, paint({"error: ", Tone::bad}) + paint(message) + '\n');
  try {
    if (console.json) print_json({{"status", RunStatus::incomplete}, {"cells", Json::array()}, {"error", message}});
    write_reports(without_a_run(message), {}, console);
    if (is_in_actions()) add_to_step_summary("### \u26A0\uFE0F No verdict\n\n" + code_block(message));
    const std::vector<Annotation> annotations = annotate_error(error);
    if (is_in_actions()) emit_verbatim(text_descriptor(console), format_workflow_commands(annotations));
    write_reports(without_a_run(message), annotations, console);
  } catch (const std::exception&) {
    return;  // It may be the very error that has just been told.
  }
}

}  // namespace fleet
