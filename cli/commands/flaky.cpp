// Commands about tests that cannot be relied on: flaky and test-quarantine.

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "cli/project/commits.hpp"
#include "shared/base/json.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

TableRow row_of_flaky_test(const Json& test) {
  const auto quarantine = test.at("quarantine").get<std::optional<TestQuarantine>>();
  return {fmt::format("{:.3g}%", 100 * test.at("rate").get<double>()),
          fmt::format("{} of {}", test.at("flakes").get<int>(), test.at("runs").get<int>()),
          test.at("arch").get<std::string>(),
          test.at("op").get<std::string>(),
          "run " + test.at("latest").at("run").dump(),
          test.at("test").get<std::string>(),
          quarantine ? describe(*quarantine) : ""};
}

Json fetch_test_quarantines(Coordinator& coordinator, const std::string& project) {
  return coordinator.api().get("/test-quarantines?project=" + url_encode(project));
}

}  // namespace

int show_flaky_tests(const FlakyArgs& args, const Console& console) {
  const std::string project = project_of(args);
  const std::string route =
      fmt::format("/flaky-tests?project={}&days={}&limit={}{}", url_encode(project), args.days, args.limit,
                  query_of({{"op", args.ops}, {"arch", args.archs}, {"branch", args.branches}}));
  const Json listing = Coordinator(args, console).api().get(route);
  std::vector<TableRow> rows{{"RATE", "FLAKED IN", "ARCH", "SUITE", "LATEST", "TEST"}};
  for (const Json& test : listing.at("tests")) rows.push_back(row_of_flaky_test(test));
  const auto left_out = listing.at("test_count").get<std::size_t>() - listing.at("tests").size();
  const std::string none = printable(fmt::format("No test of {} was seen to flake in the last {}.\n", project,
                                                 count_of(static_cast<std::size_t>(args.days), "day")));
  return answer(console, listing,
                (rows.size() > 1 ? Painter::for_descriptor(STDOUT_FILENO).table(rows) : none) +
                    (left_out > 0 ? fmt::format("and {} more; raise --limit\n", left_out) : ""));
}

int list_quarantined_tests(const TestQuarantineArgs& args, const Console& console) {
  const std::string project = project_of(args);
  Coordinator coordinator(args, console);
  const Json listing = fetch_test_quarantines(coordinator, project);
  std::vector<TableRow> rows{{"TEST", "OWNER", "EXPIRES", "REASON"}};
  for (const Json& each : listing.at("quarantines")) {
    const auto quarantine = each.get<TestQuarantine>();
    const bool is_expired = each.at("is_expired").get<bool>();
    rows.push_back({quarantine.test, quarantine.owner,
                    is_expired ? Styled("expired " + quarantine.expires_at, Tone::bad) : Styled(quarantine.expires_at),
                    quarantine.reason});
  }
  return answer(console, listing, rows, "No test is quarantined.\n");
}

int add_quarantined_test(const TestQuarantineArgs& args, const Console& console) {
  TestQuarantineRequest request = args.request;
  if (!request.days && !request.until) throw InputError("a quarantine must expire; give --days or --until");
  request.project = project_of(args);
  if (request.repository.empty() && !args.project)
    request.repository = find_repository(load_project(args.directory, {}).root);
  const Json reply = Coordinator(args, console).api().post("/test-quarantines", request);
  const auto matches = reply.at("matches").get<std::size_t>();
  if (matches == 0)
    warn("that matches no test of the project's latest runs; a name is as reports have it, such as test_a.py::test_b");
  return answer(
      console, reply,
      printable(fmt::format("{} of {} is {}\nIt matches {}.\n", request.test, request.project,
                            describe(reply.at("quarantine").get<TestQuarantine>()), count_of(matches, "known test"))));
}

int lift_quarantined_test(const TestQuarantineArgs& args, const Console& console) {
  const std::string project = project_of(args);
  Coordinator coordinator(args, console);
  const Json listing = fetch_test_quarantines(coordinator, project);
  Strings tests;
  for (const Json& each : listing.at("quarantines")) {
    tests.push_back(each.at("test").get<std::string>());
    if (tests.back() != args.request.test) continue;
    coordinator.api().exchange(
        "DELETE", fmt::format("/test-quarantines/{}?project={}", each.at("id").dump(), url_encode(project)));
    return answer(console, Json::object(), printable(fmt::format("The quarantine of {} is lifted.\n", tests.back())));
  }
  throw InputError(tests.empty() ? fmt::format("project '{}' has no quarantined test", project)
                                 : unknown_name("quarantine", args.request.test, tests));
}

}  // namespace fleet
