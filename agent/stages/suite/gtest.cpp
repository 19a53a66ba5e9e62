#include <algorithm>

#include "agent/stages/suite/harness.hpp"
#include "agent/stages/suite/harvest.hpp"
#include "agent/stages/suite/listings.hpp"

namespace fleet {
namespace {

UserCommand gtest_with(const BuiltSuite& built, const Strings& flags) {
  Strings argv = built.suite().command;
  argv.insert(argv.end(), flags.begin(), flags.end());
  return built.command(argv);
}

Sitting list_gtests(const BuiltSuite& built) {
  const Harvest harvest(built, {"{output}/listed-tests.json"}, false);
  const CommandEnd end =
      built.run(gtest_with(built, {"--gtest_list_tests", "--gtest_output=json:{output}/listed-tests.json"}));
  if (!end.ok()) return {.trouble = trouble_of(built, end, "asked for its tests, the program")};
  const bool runs_disabled = contains(built.suite().command, "--gtest_also_run_disabled_tests");
  Sitting listing;
  try {
    harvest.read_each([&](const fs::path& /*file*/, const std::string& content) {
      listing.tests = read_gtest_listing(content, runs_disabled).tests;
    });
  } catch (const InputError& error) {
    listing.trouble = {CellStatus::error,
                       std::string("the program did not list its tests as GoogleTest does: ") + error.what()};
  }
  return listing;
}

/// What follows a mark such as "[       OK ] ", which a test's last output may precede.
std::optional<std::string> after_mark(const std::string& line, std::string_view mark) {
  const std::size_t at = line.find(mark);
  return at != std::string::npos ? std::optional(line.substr(at + mark.size())) : std::nullopt;
}

/// Its first line only says where.
std::string message_in(const std::string& output) {
  const std::size_t place = std::min(output.find(": Failure\n"), output.find(": Skipped\n"));
  return place != std::string::npos ? output.substr(output.find('\n', place) + 1) : output;
}

Sign watch_gtest(const std::string& line, Witness& witness) {
  if (const auto name = after_mark(line, "[ RUN      ] ")) {
    witness.start(std::string(trim(*name)));
    return Sign::progress;
  }
  for (const auto& [mark, status] : {std::pair{"[       OK ] ", TestStatus::passed},
                                     {"[  SKIPPED ] ", TestStatus::skipped},
                                     {"[  FAILED  ] ", TestStatus::failed}}) {
    const std::string rest = after_mark(line, mark).value_or("");
    const std::string name = rest.substr(0, rest.find_first_of(", \n"));
    if (!witness.is_in(name)) continue;
    const std::string time = rest.substr(rest.rfind('(') + 1);
    witness.add({name, status, status == TestStatus::passed ? "" : message_in(witness.heard()), witness.heard(),
                 parse_number(time.substr(0, time.find(' '))).value_or(0) / 1000});
    // It may have left its device unusable, and nothing here can tell.
    return status == TestStatus::failed ? Sign::enough : Sign::progress;
  }
  witness.hear(line);
  return Sign::none;
}

/// For as many of the names as one argument holds, since builds with Abseil read no file of flags.
std::string filter_for(const Strings& names) {
  constexpr std::size_t kLongestFilter = 100'000;
  std::string filter = "--gtest_filter=";
  for (auto name = names.begin(); name != names.end() && filter.size() < kLongestFilter; ++name)
    filter += (name == names.begin() ? "" : ":") + *name;
  return filter;
}

Sitting run_gtests(const BuiltSuite& built, const Strings& names) {
  Strings flags{"--gtest_color=no", "--gtest_print_time=1", filter_for(names)};
  // Before 1.11 there is no such flag, and an unknown one makes a program print its help and run nothing.
  if (join(built.suite().command, " ").find("gtest_brief") != std::string::npos) flags.emplace_back("--gtest_brief=0");
  UserCommand command = gtest_with(built, flags);
  command.variables["GTEST_BRIEF"] = "0";
  Witness witness(built);
  std::string stray_failure;
  command.watch = [&](const std::string& line) {
    if (!witness.is_in_test() && line.ends_with(": Failure\n")) stray_failure = line;
    return watch_gtest(line, witness);
  };
  const CommandEnd end = built.run(command);
  Sitting sitting = witness.finish(built, end, "the program");
  if (!stray_failure.empty() && !sitting.trouble)
    sitting.trouble = {CellStatus::failed, "outside any test, " + abridged(trim(stray_failure), 300)};
  return sitting;
}

}  // namespace

Harness gtest_harness() {
  return {list_gtests, run_gtests};
}

}  // namespace fleet
