// A static report is the dashboard itself, with the replies that it would ask for.

#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "shared/base/embedded.hpp"
#include "shared/base/json.hpp"
#include "shared/report/test_commands.hpp"
#include "shared/report/wording.hpp"

namespace fleet {

namespace embedded {
std::span<const EmbeddedFile> report_page();
}

namespace {

/// How many cells bring their logs, history and samples along.
constexpr std::size_t kMostInFull = 300;
constexpr std::size_t kLongestLog = std::size_t{64} << 10U;

int rank_for_detail(const CellReport& cell) {
  if (is_failure(cell.result.status)) return 0;
  if (!cell.result.benchmarks.empty()) return 1;
  return cell.result.status == CellStatus::error ? 2 : 3;
}

class Replies {
 public:
  Replies(ApiClient& api, std::int64_t run) : api_(api), route_(fmt::format("/runs/{}", run)) {}

  Json collect() {
    auto run = api_.get(route_).get<RunReport>();
    for (const char* part : {"/matrix", "/shards", "/benchmarks"}) keep(part);
    all_["/session"] = {
        {"user", nullptr}, {"anonymous_read", true}, {"github_url", api_.get("/session").at("github_url")}};
    std::ranges::stable_sort(run.cells, {}, rank_for_detail);
    for (std::size_t i = 0; i < run.cells.size(); ++i) {
      const CellReport& cell = run.cells[i];
      if (i < kMostInFull) {
        keep_in_full(cell);
      } else {
        all_[fmt::format("{}/cells/{}", route_, cell.id)] = {{"cell", with_test_commands(run, cell)},
                                                             {"reproduce", command_to_reproduce(run, cell)}};
      }
    }
    return std::move(all_);
  }

 private:
  Json& keep(const std::string& part) { return all_[route_ + part] = api_.get(route_ + part); }

  void keep_in_full(const CellReport& cell) {
    for (const Json& attempt : keep(fmt::format("/cells/{}", cell.id)).at("attempts")) {
      auto& log = keep(fmt::format("/attempts/{}/log", attempt.at("id").dump())).at("text").get_ref<std::string&>();
      if (log.size() > kLongestLog) log = "[the start is left out]\n" + log.substr(log.size() - kLongestLog);
    }
    if (cell.result.benchmarks.empty()) return;
    for (const char* side : {"base", "head"}) keep(fmt::format("/timings?side={}&cell={}", side, cell.id));
  }

  ApiClient& api_;
  std::string route_;
  Json all_;
};

/// JSON has no '<' outside its strings, and without one nothing can end the script that it stands in.
std::string as_script_data(const Json& json) {
  std::string text;
  for (const char c : dump_json(json)) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

}  // namespace

int write_report(const ExportArgs& args, const Console& console) {
  constexpr std::string_view kPlace = "@REPLIES@";
  Coordinator coordinator(args, console);
  const std::int64_t run = coordinator.chosen_run(args.run);
  std::string page(embedded::report_page().front().text);
  page.replace(page.find(kPlace), kPlace.size(),
               as_script_data({{"run", run}, {"replies", Replies(coordinator.api(), run).collect()}}));
  write_file(args.destination, page);
  emit(text_descriptor(console), printable(fmt::format("Run {} is in {}\n", run, args.destination)));
  if (console.json) print_json({{"run", run}, {"html", args.destination}});
  return kExitPassed;
}

}  // namespace fleet
