#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

void open_in_browser(const std::string& link) {
  const bool has_screen = get_env("DISPLAY") || get_env("WAYLAND_DISPLAY");
  const std::string name = get_env("BROWSER").value_or(has_screen ? "xdg-open" : "");
  if (const auto browser = name.empty() ? std::nullopt : find_program(name))
    Process({.argv = {*browser, link}}).detach();
}

}  // namespace

int open_dashboard(const DashboardArgs& args, const Console& console) {
  // A local one has an agent, so that a rerun has somewhere to go.
  Coordinator coordinator(Coordinator::able_to_run(args), console, args.port);
  const std::string ticket = coordinator.api().post("/session/tickets", Json::object()).at("ticket");
  const std::string link =
      fmt::format("{}/{}#ticket={}", coordinator.url(), args.run ? fmt::format("runs/{}", *args.run) : "", ticket);
  emit(text_descriptor(console), fmt::format("This link signs you in, once, within five minutes:\n\n  {}\n\n{}", link,
                                             is_remote(args) ? "" : "Ctrl-C stops the dashboard.\n"));
  if (console.json) print_json({{"url", link}}, -1);
  if (!args.no_browser) open_in_browser(link);
  while (!is_remote(args) && sleep_for(Seconds(0.5), console.stop)) coordinator.check_alive();
  return kExitPassed;
}

}  // namespace fleet
