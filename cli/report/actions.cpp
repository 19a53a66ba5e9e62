#include "cli/report/actions.hpp"

#include <fmt/core.h>

#include <cctype>
#include <fstream>

#include "cli/report/terminal.hpp"

namespace fleet {
namespace {

constexpr int kMostOfEachLevel = 10;
constexpr std::size_t kLongestMessage = 4000;

std::string escaped(std::string_view text, std::string_view special) {
  std::string safe;
  for (const char c : without_workflow_commands(text))
    safe += special.find(c) != std::string_view::npos ? fmt::format("%{:02X}", c) : std::string(1, c);
  return safe;
}

}  // namespace

RunEvent event_in_actions() {
  const std::map<std::string, RunEvent> events{{"pull_request", RunEvent::pull_request},
                                               {"pull_request_target", RunEvent::pull_request},
                                               {"merge_group", RunEvent::merge_group},
                                               {"push", RunEvent::push},
                                               {"schedule", RunEvent::nightly}};
  const auto found = events.find(get_env("GITHUB_EVENT_NAME").value_or(""));
  return is_in_actions() && found != events.end() ? found->second : RunEvent::manual;
}

bool is_in_actions() {
  static const bool is_in = get_env("GITHUB_ACTIONS") == "true";
  return is_in;
}

std::string without_workflow_commands(std::string_view text) {
  std::string safe;
  // The runner skips any Unicode space before "::", so only visible ASCII ends the start of a line.
  bool at_start = true;
  for (; !text.empty(); text.remove_prefix(1)) {
    const char c = text.front();
    safe += c;
    if (text.starts_with("##[") || (at_start && text.starts_with("::"))) safe += ' ';
    at_start = c == '\n' || c == '\r' || (at_start && std::isgraph(static_cast<unsigned char>(c)) == 0);
  }
  return safe;
}

std::string format_workflow_commands(const std::vector<Annotation>& annotations) {
  constexpr std::string_view kInProperty = "%\r\n:,";
  std::map<bool, int> counts;
  std::string commands;
  for (const Annotation& each : annotations) {
    if (++counts[each.is_error] > kMostOfEachLevel) continue;
    commands +=
        fmt::format("::{} file={},line={},title={}::{}\n", each.is_error ? "error" : "warning",
                    escaped(each.location.path, kInProperty), each.location.line, escaped(each.title, kInProperty),
                    escaped(abridged(each.message, kLongestMessage), "%\r\n"));
  }
  return commands;
}

void add_to_step_summary(const std::string& markdown) {
  const auto path = get_env("GITHUB_STEP_SUMMARY");
  if (path && !(std::ofstream(*path, std::ios::app) << '\n' << markdown << std::flush))
    warn("cannot write the step summary to " + *path);
}

}  // namespace fleet
