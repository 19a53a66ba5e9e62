// Commands about a project's past: history and baseline.

#include "cli/report/history.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "cli/project/project.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

std::string project_of(const Options& options) {
  return options.project ? *options.project : load_project(options.directory, {}).config.project;
}

int answer(const Options& options, const Json& document, const std::string& text) {
  options.json ? print_json(document) : emit(STDOUT_FILENO, text);
  return kExitPassed;
}

}  // namespace

int show_history(const Options& options) {
  const std::string project = project_of(options);
  const std::string filter = query_of({{"op", options.selection.ops},
                                       {"dtype", options.selection.dtypes},
                                       {"benchmark", options.selection.benchmarks.names},
                                       {"branch", options.branch ? Strings{*options.branch} : Strings{}}});
  const Json history = Coordinator(options).api().get(
      fmt::format("/history?project={}&limit={}{}", url_encode(project), options.limit, filter));
  if (history.at("series").empty()) {
    warn(fmt::format("project '{}' has no {}history; a trusted run of a branch, with nothing uncommitted, adds to it",
                     project, filter.empty() ? "" : "such "));
  }
  return answer(options, history, format_history(history.at("series"), Painter::for_descriptor(STDOUT_FILENO)));
}

int list_baselines(const Options& options) {
  const Json listing = Coordinator(options).api().get(
      options.project ? "/baselines?project=" + url_encode(*options.project) : "/baselines");
  std::vector<TableRow> rows{{"PROJECT", "NAME", "RUN", "COMMIT", "BY", "PINNED"}};
  for (const auto& each : listing.at("baselines").get<std::vector<Baseline>>())
    rows.push_back(
        {each.project, each.name, std::to_string(each.run), short_commit(each.commit), each.pinned_by, each.pinned_at});
  return answer(options, listing,
                rows.size() > 1 ? Painter::for_descriptor(STDOUT_FILENO).table(rows) : "There is no baseline yet.\n");
}

int pin_baseline(const Options& options) {
  Coordinator coordinator(options);
  const PinRequest request{options.baseline.value_or(""), coordinator.chosen_run(), options.replace};
  const auto pinned = coordinator.api().post("/baselines", request).get<Baseline>();
  return answer(options, pinned,
                printable(fmt::format("Baseline '{}' of {} is run {}.\n", pinned.name, pinned.project, pinned.run)));
}

int delete_baseline(const Options& options) {
  const std::string name = options.baseline.value_or("");
  require_name("a baseline's name", name);
  const std::string project = project_of(options);
  Coordinator(options).api().exchange("DELETE",
                                      fmt::format("/baselines/{}?project={}", url_encode(name), url_encode(project)));
  return answer(options, Json::object(), printable(fmt::format("Baseline '{}' of {} is deleted.\n", name, project)));
}

}  // namespace fleet
