#include <algorithm>
#include <cctype>
#include <regex>
#include <set>

#include "agent/stages/suite/harness.hpp"

namespace fleet {
namespace {

/// One argument may have 128 KiB.
constexpr std::size_t kLongestFilter = 100'000;

/// Without the flags that keep lit from telling of each test.
UserCommand lit_with(const BuiltSuite& built, const Strings& flags) {
  Strings argv = built.suite().command;
  std::erase_if(argv, [](const std::string& word) {
    return contains({"-s", "-sv", "-vs", "-q", "--succinct", "--quiet"}, word);
  });
  argv.insert(argv.end(), flags.begin(), flags.end());
  UserCommand command = built.command(argv);
  command.variables["PYTHONUNBUFFERED"] = "1";
  return command;
}

std::string find_filter(UserCommand command, const std::string& flag, const char* variable) {
  std::string filter = command.variables[variable];
  for (std::size_t i = 1; i < command.argv.size(); ++i) {
    if (command.argv[i - 1] == flag) filter = command.argv[i];
    if (command.argv[i].starts_with(flag + '=')) filter = command.argv[i].substr(flag.size() + 1);
  }
  return filter;
}

/// lit lists its tests before it applies a filter.
void deselect(const std::string& filter, bool keeps_matches, Sitting& listing) {
  if (filter.empty()) return;
  try {
    const std::regex pattern(filter, std::regex::icase);
    std::erase_if(listing.tests, [&](const TestResult& test) {
      if (std::regex_search(test.name, pattern) == keeps_matches) return false;
      listing.deselected.push_back({test.name, test.location.value_or(Location{}).path});
      return true;
    });
  } catch (const std::regex_error&) {
    listing = {.trouble = CellResult{CellStatus::error, "lit's filter '" + abridged(filter, 200) +
                                                            "' is no plain regular expression; runner = \"command\" "
                                                            "runs it whole"}};
  }
}

/// Each suite comes as "  name - 3 tests" and "    Source Root: folder", and then each test as "  name :: path".
Sitting list_lit_tests(const BuiltSuite& built) {
  UserCommand command = lit_with(built, {"--show-suites", "--show-tests"});
  Sitting listing;
  std::map<std::string, fs::path> roots;
  std::string suite;
  bool has_heading = false;
  command.watch = [&](std::string& line) {
    const std::string text(trim(line));
    const std::size_t gap = text.find(" :: ");
    if (has_heading && line.starts_with("  ") && gap != std::string::npos) {
      listing.tests.push_back({.name = text, .location = Location{roots[text.substr(0, gap)] / text.substr(gap + 4)}});
      line.clear();
    } else if (text.starts_with("Source Root: ")) {
      roots[suite] = text.substr(text.find(':') + 2);
    } else if (text.ends_with(" tests")) {
      suite = text.substr(0, text.rfind(" - "));
    }
    has_heading = has_heading || text == "-- Available Tests --";
    return Sign::none;
  };
  const CommandEnd end = built.run(command);
  if (end.output.text().find("did not discover any tests") != std::string::npos) return {};
  if (!end.ok()) return {.trouble = trouble_of(built, end, "asked for its tests, lit")};
  deselect(find_filter(command, "--filter", "LIT_FILTER"), true, listing);
  deselect(find_filter(command, "--filter-out", "LIT_FILTER_OUT"), false, listing);
  return listing;
}

std::optional<TestStatus> read_lit_code(const std::string& code) {
  if (contains({"FAIL", "XPASS", "UNRESOLVED"}, code)) return TestStatus::failed;
  if (contains({"UNSUPPORTED", "SKIPPED", "EXCLUDED"}, code)) return TestStatus::skipped;
  if (code == "PASS" || code == "FIXED") return TestStatus::passed;
  if (code == "FLAKYPASS") return TestStatus::flaky;
  if (code == "XFAIL") return TestStatus::xfailed;
  return code == "TIMEOUT" ? std::optional(TestStatus::timed_out) : std::nullopt;
}

/// A test's line, "FAIL: suite :: path (2 of 9)", comes once it has ended, and what it printed follows.
class LitOutput {
 public:
  explicit LitOutput(std::set<std::string> names) : waiting_(std::move(names)) {}

  Sign read(std::string& line) {
    const std::size_t colon = line.find(": ");
    const std::size_t count = line.rfind(" (");
    const bool may_be_result = colon < count && count != std::string::npos;
    const auto status = may_be_result ? read_lit_code(line.substr(0, colon)) : std::nullopt;
    if (status && waiting_.erase(line.substr(colon + 2, count - colon - 2)) > 0) {
      explain_latest();
      tests_.push_back({line.substr(colon + 2, count - colon - 2), *status, line.substr(0, colon), "",
                        since(std::exchange(start_, Clock::now())).count()});
      is_in_details_ = true;
      return Sign::progress;
    }
    if (line == "********************\n") is_in_details_ = false;
    if (!is_in_details_) return Sign::none;
    if (!line.starts_with("********************")) details_.append(line);
    if (tests_.back().status == TestStatus::passed) line.clear();
    return Sign::none;
  }

  /// Tests run in the order of their names, so the first that is left is the one that hung.
  std::vector<TestResult> finish(const BuiltSuite& built, const CommandEnd& end) {
    explain_latest();
    if (end.has_timed_out && !waiting_.empty())
      tests_.push_back(
          {*waiting_.begin(), TestStatus::timed_out, "it " + built.describe(end), "", since(start_).count()});
    return std::move(tests_);
  }

 private:
  void explain_latest() {
    const std::string details(trim(std::exchange(details_, {}).text()));
    if (tests_.empty()) return;
    TestResult& test = tests_.back();
    if (test.status == TestStatus::passed) test.message.clear();
    if (test.status == TestStatus::skipped && !details.empty()) test.message = details;
    if (!has_failed(test)) return;
    test.trace = details;
    const Strings lines = split(details, '\n');
    const auto error =
        std::ranges::find_if(lines, [](const std::string& line) { return line.find("error:") != std::string::npos; });
    if (test.message == "XPASS") {
      test.message = "it is expected to fail, but passes";
    } else if (!lines.empty()) {
      test.message = error != lines.end() ? *error : lines.front();
    }
  }

  std::set<std::string> waiting_;
  std::vector<TestResult> tests_;
  OutputTail details_;
  bool is_in_details_ = false;
  Clock::time_point start_ = Clock::now();
};

Sitting run_lit_tests(const BuiltSuite& built, const Strings& names) {
  std::string filter;
  std::set<std::string> asked;
  for (auto name = names.begin(); name != names.end() && filter.size() < kLongestFilter; ++name) {
    asked.insert(*name);
    filter += filter.empty() ? "^(?-i:" : "|";
    for (const char c : *name) filter += std::string(std::ispunct(static_cast<unsigned char>(c)) != 0 ? "\\" : "") + c;
  }
  UserCommand command = lit_with(built, {"-j1", "--order=lexical", "--show-all", "--filter=" + filter + ")$"});
  LitOutput output(std::move(asked));
  command.watch = [&](std::string& line) { return output.read(line); };
  const CommandEnd end = built.run(command);
  Sitting sitting{output.finish(built, end)};
  if (!end.ok() && std::ranges::none_of(sitting.tests, has_failed)) sitting.trouble = trouble_of(built, end, "lit");
  return sitting;
}

}  // namespace

Harness lit_harness() {
  return {list_lit_tests, run_lit_tests};
}

}  // namespace fleet
