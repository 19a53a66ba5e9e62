// The other sides of this are pytest_plugin.py and unittest_main.py in fleet_runner.

#include <algorithm>

#include "agent/stages/suite/news.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/base/names.hpp"

namespace fleet {
namespace {

void take_over(TestRunner runner, UserCommand& command) {
  if (runner == TestRunner::pytest) {
    std::string& plugins = command.variables["PYTEST_PLUGINS"];
    plugins += (plugins.empty() ? "" : ",") + std::string("fleet_runner.pytest_plugin");
    return;
  }
  const std::string main = "fleet_runner.unittest_main";
  for (std::size_t i = 1; i < command.argv.size(); ++i) {
    std::string& word = command.argv[i];
    if (word == "unittest" && command.argv[i - 1] == "-m") word = main;
    for (std::size_t at = 0; (at = word.find("-m unittest", at)) != std::string::npos;) word.replace(at += 3, 8, main);
  }
}

/// Without `names`, it lists all that there are.
Sitting follow_session(const BuiltSuite& built, const std::optional<Strings>& names, bool only_lists) {
  const std::string runner = name_of(built.suite().runner);
  const std::string mark = random_hex(8);
  UserCommand command = built.command(built.suite().command);
  built.offer_runner(command);
  take_over(built.suite().runner, command);
  Json request = news_request(built, mark);
  request.update({{"tests", names}, {"only_lists", only_lists}});
  command.input = dump_json(request);
  News news(built);
  const Clock::time_point start = Clock::now();
  Ledger& ledger = *built.cell().at.ledger;
  const auto time_to_start = [&, before = ledger.usage.compiling_seconds] {
    return std::max(since(start) - Seconds(ledger.usage.compiling_seconds - before), Seconds(0));
  };
  std::optional<Seconds> start_up;
  command.watch = [&](std::string& line) {
    const std::size_t at = line.find(mark);
    news.witness().hear(std::string_view(line).substr(0, at));
    if (at == std::string::npos) return Sign::none;
    news.read(std::string_view(line).substr(at + mark.size()));
    line.resize(at);
    if (news.has_collected() && !start_up) start_up = time_to_start();
    return Sign::progress;
  };
  const CommandEnd end = built.run(command);
  ledger.start_up += start_up.value_or(time_to_start());
  Sitting sitting = news.complete(news.witness().finish(built, end, runner));
  if (!news.has_collected() && end.ok()) {
    sitting.trouble = {CellStatus::error, "the command did not run " + runner +
                                              ", or kept its variables, input or output from it; runner = \"command\" "
                                              "runs it whole"};
  }
  return sitting;
}

}  // namespace

Harness python_harness() {
  return {[](const BuiltSuite& built) { return follow_session(built, std::nullopt, true); },
          [](const BuiltSuite& built, const Strings& names) { return follow_session(built, names, false); },
          [](const BuiltSuite& built) { return follow_session(built, std::nullopt, false); }};
}

}  // namespace fleet
