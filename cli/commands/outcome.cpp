#include "cli/commands/outcome.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/report/junit.hpp"
#include "cli/report/progress.hpp"
#include "cli/report/summary.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr Seconds kLongestOutage{300};
/// Lets changes gather, so that a busy run is not asked about after every cell.
constexpr Seconds kPace{0.03};

void merge(RunReport& run, RunReport update) {
  std::vector<CellReport> cells = std::move(run.cells);
  for (CellReport& cell : update.cells) {
    const auto known = std::ranges::lower_bound(cells, cell.id, {}, &CellReport::id);
    if (known != cells.end() && known->id == cell.id) *known = std::move(cell);
  }
  run = std::move(update);
  run.cells = std::move(cells);
}

void write_junit(const RunReport& run, const fs::path& path) {
  try {
    if (path.has_parent_path()) fs::create_directories(path.parent_path());
    write_file(path, format_junit(run));
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("--junit: cannot write {}: {}", path.string(), error.code().message()));
  }
}

}  // namespace

int text_descriptor(const Options& options) {
  return options.json ? STDERR_FILENO : STDOUT_FILENO;
}

void print_json(const Json& document) {
  emit(STDOUT_FILENO, dump_json(document, 2) + '\n');
}

RunReport follow(Coordinator& coordinator, RunReport run, const Options& options, bool shown) {
  Progress progress(text_descriptor(options));
  for (Clock::time_point last_heard = Clock::now(); !is_final(run.status);) {
    if (!sleep_for(kPace, options.stop)) throw Stopped();
    coordinator.check_alive();
    try {
      merge(run, coordinator.api().get(fmt::format("/runs/{}?after={}&wait=1", run.id, run.revision)).get<RunReport>());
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

RunReport follow_or_cancel(Coordinator& coordinator, const RunReport& run, const Options& options, bool shown) {
  try {
    return follow(coordinator, run, options, shown);
  } catch (const Stopped&) {
    return coordinator.steadfast_api().post(fmt::format("/runs/{}/cancel", run.id), Json::object()).get<RunReport>();
  }
}

int exit_code_of(RunStatus status) {
  if (status == RunStatus::passed) return kExitPassed;
  return status == RunStatus::failed ? kExitFailed : kExitIncomplete;
}

int report(const RunReport& run, const Options& options) {
  if (!options.junit.empty()) write_junit(run, options.junit);
  if (options.json) {
    print_json(run);
  } else {
    emit(STDOUT_FILENO, '\n' + format_run(run, Painter::for_descriptor(STDOUT_FILENO)));
  }
  return exit_code_of(run.status);
}

void reserve_junit(const Options& options, const std::string& reason) {
  if (!options.junit.empty())
    write_junit({.project = "gpufleet", .status = RunStatus::incomplete, .reason = reason}, options.junit);
}

void report_error(const Options& options, const std::string& message) {
  const Painter paint = Painter::for_descriptor(STDERR_FILENO);
  emit(STDERR_FILENO, paint({"error: ", Tone::bad}) + paint(message) + '\n');
  try {
    if (options.json) print_json({{"status", RunStatus::incomplete}, {"cells", Json::array()}, {"error", message}});
    reserve_junit(options, message);
  } catch (const std::exception&) {
    return;  // It may be the very error that has just been told.
  }
}

}  // namespace fleet
