// Commands about a project's past: history and baseline.

#include "cli/report/history.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "cli/project/commits.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Repositories that share a project's name have a history each: origin's, or else as on the page, the latest one's.
Strings choose_repository(ApiClient& api, const HistoryArgs& args, const std::string& project) {
  if (args.repository) return {*args.repository};
  const Json listing = api.get("/projects?project=" + url_encode(project));
  Strings known;
  for (const Json& each : listing.at("projects")) {
    for (const Json& source : each.value("sources", Json::array()))
      known.push_back(source.at("repository").get<std::string>());
  }
  std::erase(known, "");
  if (known.size() < 2) return {};
  const std::string origin = lower(args.project ? "" : find_repository(load_project(args.directory, {}).root));
  const auto own = std::ranges::find(known, origin, [](const std::string& name) { return lower(name); });
  if (own != known.end()) return {*own};
  warn(fmt::format("project '{}' has runs of {}; this is the history of {}, and --repository picks another", project,
                   some_of(known), known.front()));
  return {known.front()};
}

}  // namespace

int show_history(const HistoryArgs& args, const Console& console) {
  const std::string project = project_of(args);
  std::string filter = query_of({{"op", args.selection.ops},
                                 {"dtype", args.selection.dtypes},
                                 {"benchmark", args.selection.benchmarks.names},
                                 {"branch", args.branch ? Strings{*args.branch} : Strings{}}});
  Coordinator coordinator(args, console);
  filter += query_of({{"repository", choose_repository(coordinator.api(), args, project)}});
  const Json history = coordinator.api().get(
      fmt::format("/history?project={}&limit={}&skip={}{}", url_encode(project), args.limit, args.skip, filter));
  if (history.at("series").empty()) {
    warn(fmt::format("project '{}' has no {}history; a trusted run of a branch, with nothing uncommitted, adds to it",
                     project, filter.empty() && args.skip == 0 ? "" : "such "));
  }
  return answer(console, history, format_history(history.at("series"), Painter::for_descriptor(STDOUT_FILENO)));
}

int list_baselines(const BaselineArgs& args, const Console& console) {
  const Json listing = Coordinator(args, console)
                           .api()
                           .get(args.project ? "/baselines?project=" + url_encode(*args.project) : "/baselines");
  std::vector<TableRow> rows{{"PROJECT", "NAME", "RUN", "COMMIT", "BY", "PINNED"}};
  for (const auto& each : listing.at("baselines").get<std::vector<Baseline>>())
    rows.push_back(
        {each.project, each.name, std::to_string(each.run), short_commit(each.commit), each.pinned_by, each.pinned_at});
  return answer(console, listing, rows, "There is no baseline yet.\n");
}

int pin_baseline(const BaselineArgs& args, const Console& console) {
  Coordinator coordinator(args, console);
  const PinRequest request{args.name, coordinator.chosen_run(args.run), args.replace};
  const auto pinned = coordinator.api().post("/baselines", request).get<Baseline>();
  return answer(console, pinned,
                printable(fmt::format("Baseline '{}' of {} is run {}.\n", pinned.name, pinned.project, pinned.run)));
}

int delete_baseline(const BaselineArgs& args, const Console& console) {
  require_name("a baseline's name", args.name);
  const std::string project = project_of(args);
  Coordinator(args, console)
      .api()
      .exchange("DELETE", fmt::format("/baselines/{}?project={}", url_encode(args.name), url_encode(project)));
  return answer(console, Json::object(),
                printable(fmt::format("Baseline '{}' of {} is deleted.\n", args.name, project)));
}

}  // namespace fleet
