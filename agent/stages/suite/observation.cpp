#include "agent/stages/suite/observation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "agent/stages/suite/news.hpp"
#include "shared/base/json.hpp"
#include "shared/suites/test_names.hpp"

namespace fleet {

Observation::Observation(const BuiltSuite& built, UserCommand& command)
    : built_(built), folder_(built.cell(), built.host()) {
  Strings quarantined;
  for (const TestQuarantine& quarantine : built.quarantines) quarantined.push_back(quarantine.test);
  Json request = news_request(built, "");
  request.update({{"only", widen_test_globs(built.cell().settings.only_tests)}, {"quarantined", quarantined}});
  folder_.run({"/bin/sh", "-c", "cat >\"$0\"", folder_.path() / "request.json"}, "/", dump_json(request));
  built.offer_runner(command);
  command.variables["FLEET_TEST_NEWS"] = folder_.path();
  command.watch = [this](const std::string& line) {
    summaries_.read(line);
    return Sign::none;
  };
}

Sitting Observation::finish(const CommandEnd& end) const {
  std::set<fs::path> sessions;
  for (const auto& entry : fs::directory_iterator(folder_.path())) {
    if (entry.path().extension() == ".news") sessions.insert(entry.path());
  }
  News news(built_);
  for (const fs::path& session : sessions) {
    const std::optional<std::string> text = read_file_within(folder_.path(), session);
    if (!text) return {.trouble = CellResult{CellStatus::error, "what its pytest told of its tests cannot be read"}};
    for (const auto& line : split(*text, '\n')) news.read(line);
  }
  if (news.sessions() == 0) return {.trouble = end.ok() ? judge_summaries() : std::nullopt};

  news.witness().hear(end.output.text());
  const TestStatus status = end.has_timed_out ? TestStatus::timed_out : TestStatus::failed;
  const std::string fate = end.has_timed_out ? "the command " + built_.describe(end) : "its process ended";
  Sitting sitting = news.complete(
      {news.witness().take_tests(fate, status, end.has_timed_out ? FindingKind::timeout : FindingKind::crash)});
  if (sitting.tests.empty() && !sitting.trouble && end.ok())
    sitting.trouble = {CellStatus::not_tested, "the pytest that it starts has no test"};
  // Another step of it may have run tests unobserved.
  const auto has_gone_wrong = [](const TestResult& test) {
    return has_failed(test) || test.status == TestStatus::flaky;
  };
  if (!sitting.trouble && end.ok() && summaries_.failed() > 0 && std::ranges::none_of(sitting.tests, has_gone_wrong))
    sitting.trouble = judge_summaries();
  return sitting;
}

std::optional<CellResult> Observation::judge_summaries() const {
  if (!summaries_.has_any()) return std::nullopt;
  if (summaries_.failed() > 0) {
    return CellResult{CellStatus::failed,
                      fmt::format("the command ended well, but its output says that {} of {} tests failed",
                                  summaries_.failed(), summaries_.total())};
  }
  if (summaries_.total() == 0) return CellResult{CellStatus::not_tested, "its output says that no test ran"};
  const bool is_expected = contains(built_.suite().expected_skips, "*") && summaries_.idle() < summaries_.total();
  if (is_expected || 2 * summaries_.idle() <= summaries_.total()) return std::nullopt;
  return CellResult{CellStatus::not_tested,
                    fmt::format("its output says that {} of {} tests were skipped or expected to fail; their names are "
                                "unknown, so if that is intended, set expected_skips = [\"*\"]",
                                summaries_.idle(), summaries_.total())};
}

}  // namespace fleet
