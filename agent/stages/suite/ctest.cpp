#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "agent/stages/suite/harness.hpp"
#include "agent/stages/suite/harvest.hpp"
#include "agent/stages/suite/listings.hpp"
#include "shared/suites/result_files.hpp"

namespace fleet {
namespace {

/// CMake's expressions are limited in size.
constexpr std::size_t kLongestPattern = 8000;

Sitting list_ctests(const BuiltSuite& built) {
  UserCommand command = built.command(built.suite().command);
  command.argv.emplace_back("--show-only=json-v1");
  std::string printed;
  command.watch = [&](std::string& line) {
    if (!printed.empty() || line == "{\n") printed += std::exchange(line, {});
    return Sign::none;
  };
  const CommandEnd end = built.run(command);
  if (!end.ok()) return {.trouble = trouble_of(built, end, "asked for its tests, ctest")};
  try {
    Listing listing = read_ctest_listing(printed);
    return {.tests = std::move(listing.tests), .is_indivisible = listing.is_indivisible};
  } catch (const InputError& error) {
    return {.trouble = CellResult{CellStatus::error, std::string("ctest did not list its tests: ") + error.what()}};
  }
}

/// For as many from the front as fit.
std::string pattern_for(const Strings& names) {
  std::string pattern;
  for (auto name = names.begin(); name != names.end() && pattern.size() < kLongestPattern; ++name) {
    pattern += pattern.empty() ? "^(" : "|";
    for (const char c : *name)
      pattern += std::string(std::ispunct(static_cast<unsigned char>(c)) != 0 && c != '_' ? "\\" : "") + c;
  }
  return pattern + ")$";
}

/// A try that --repeat made good is only printed, as is a cause by older versions: "2/7 Test #4: name ...***Timeout".
void add_cause(const Strings& verdicts, TestResult& test) {
  if (test.status != TestStatus::passed && (test.status != TestStatus::failed || !test.message.empty())) return;
  for (const auto& line : verdicts) {
    const std::size_t stars = line.rfind("***");
    const std::size_t name = line.find(": " + test.name + ' ');
    if (name == std::string::npos || line.find_first_not_of('.', name + test.name.size() + 3) != stars) continue;
    test.message = line.substr(stars + 3, line.find("  ", stars) - stars - 3);
    if (test.status == TestStatus::passed) test.status = TestStatus::flaky;
    if (test.status == TestStatus::failed && test.message == "Timeout") test.status = TestStatus::timed_out;
  }
}

Sitting run_ctests(const BuiltSuite& built, const Strings& names) {
  const Harvest harvest(built, {"{output}/ctest.xml"}, false);
  UserCommand command = built.command(built.suite().command);
  const auto add = [&](const Strings& flags) { command.argv.insert(command.argv.end(), flags.begin(), flags.end()); };
  // Tests that are tied to each other need one process, however many they are.
  const std::string pattern = pattern_for(names);
  if (pattern.size() < kLongestPattern || list_ctests(built).tests.size() != names.size()) add({"-R", pattern});
  if (!contains(command.argv, "--timeout")) add({"--timeout", fmt::format("{:g}", built.test_timeout())});
  add({"--output-on-failure", "--test-output-size-failed", "30000", "--output-junit",
       built.output_folder() / "ctest.xml"});
  // CTest ends a test that hangs, and a test's own TIMEOUT may be longer than ours.
  command.patience = Seconds(std::max(10 * built.test_timeout(), 3600.0));
  Strings verdicts;
  command.watch = [&](const std::string& line) {
    if (line.find(" Test ") == std::string::npos) return Sign::none;
    if (line.find("***") != std::string::npos) verdicts.push_back(line);
    return Sign::progress;
  };
  const CommandEnd end = built.run(command);
  Sitting sitting;
  try {
    harvest.read_each(
        [&](const fs::path& /*file*/, const std::string& content) { sitting.tests = read_test_results(content); });
  } catch (const InputError& error) {
    sitting.trouble = {CellStatus::error, error.what()};
  }
  for (TestResult& test : sitting.tests) add_cause(verdicts, test);
  if (!end.ok() && std::ranges::none_of(sitting.tests, has_failed)) sitting.trouble = trouble_of(built, end, "ctest");
  return sitting;
}

}  // namespace

Harness ctest_harness() {
  return {list_ctests, run_ctests};
}

}  // namespace fleet
