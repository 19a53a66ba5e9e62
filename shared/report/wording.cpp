#include "shared/report/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>

namespace fleet {
namespace {

constexpr std::ptrdiff_t kTraceLines = 20;
constexpr std::ptrdiff_t kTraceLinesOfTests = 8;
constexpr std::ptrdiff_t kOutputLinesOfTests = 8;
constexpr std::size_t kLongestOutputLine = 300;
constexpr std::size_t kMostTestsShown = 10;

using ExplainTest = std::function<Strings(const TestResult&)>;

void add_trace(const std::string& text, std::ptrdiff_t most, Strings& lines) {
  const Strings trace = split(text, '\n');
  // A stack that Python dumps for a crash or a hang has the innermost frame first.
  const auto dump =
      std::ranges::find_if(trace, [](const std::string& line) { return line.ends_with("(most recent call first):"); });
  const auto first = dump != trace.end() ? dump : trace.end() - std::min(std::ssize(trace), most);
  for (auto line = first; line != trace.end() && line - first < most; ++line) lines.push_back("| " + *line);
}

Strings explain_fault(const TestResult& test) {
  Strings lines = split(test.message, '\n');
  add_trace(test.trace, kTraceLinesOfTests, lines);
  return lines;
}

void add_failed_tests(const CellResult& result, const ExplainTest& explain_one, Strings& lines) {
  const std::vector<const TestResult*> failed = failed_tests_of(result);
  for (std::size_t i = 0; i < std::min(failed.size(), kMostTestsShown); ++i) {
    const TestResult& test = *failed[i];
    const std::string age = test.is_new ? " (" + name_age(test) + ")" : "";
    const std::string place = test.location ? fmt::format(" at {}:{}", test.location->path, test.location->line) : "";
    lines.push_back(fmt::format("{:<10} {}{}{}", name_of(test.status), test.name, place, age));
    for (const auto& line : explain_one(test)) lines.push_back("  " + line);
  }
  if (failed.size() > kMostTestsShown)
    lines.push_back(fmt::format("and {} more", count_of(failed.size() - kMostTestsShown, "failed test")));
}

std::string describe(const Mismatch& mismatch) {
  const std::string place = mismatch.index.empty() ? "" : format_shape(mismatch.index);
  return fmt::format("{}{} is {}, expected {}", mismatch.output, place, mismatch.actual, mismatch.expected);
}

std::string describe_errors(const Mismatch& mismatch) {
  constexpr std::array kBins{"within", "up to 2\u00D7", "up to 10\u00D7", "up to 100\u00D7", "beyond", "unbounded"};
  Strings bins;
  for (std::size_t i = 0; i < std::min(kBins.size(), mismatch.histogram.size()); ++i) {
    if (mismatch.histogram[i] > 0) bins.push_back(fmt::format("{} {}", mismatch.histogram[i], kBins.at(i)));
  }
  const double share =
      static_cast<double>(mismatch.wrong_elements) / static_cast<double>(std::max<std::size_t>(mismatch.elements, 1));
  return fmt::format("{:.3g}% wrong; against the tolerance, {}", 100 * share, join(bins));
}

/// Reports spell control characters out and indent lines, and only this form comes through that unchanged.
std::string quote_with_escapes(std::string_view word) {
  std::string quoted = "$'";
  for (const char c : word) {
    const auto byte = static_cast<unsigned char>(c);
    quoted += byte < ' ' || byte > '~' || c == '\'' || c == '\\' ? fmt::format("\\{:03o}", byte) : std::string(1, c);
  }
  return quoted + "'";
}

std::string quote_for_shell(std::string_view word) {
  if (printable(word) != word || word.find_first_of("\n\t") != std::string_view::npos) return quote_with_escapes(word);
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./=,:@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string word_age(const RunReport& run, const CellReport& cell) {
  const std::vector<const TestResult*> failed = failed_tests_of(cell.result);
  const auto recent = std::ranges::count(failed, std::optional(true), &TestResult::is_new);
  if (recent > 0 && recent < std::ssize(failed))
    return fmt::format("{} of {} {} new", recent, count_of(failed.size(), "failed test"), recent == 1 ? "is" : "are");
  if (cell.age == FailureAge::recent) return run.base ? "new with this change" : "new since the run before";
  return "it failed before too";
}

Strings explain_with(const CellResult& result, const Strings& age, const ExplainTest& explain_one) {
  Strings lines = split(result.reason, '\n');
  if (result.fails_at_base || !result.excuse.empty())
    lines.push_back(result.excuse.empty() ? "the base fails too" : "it does not block: " + result.excuse);
  lines.insert(lines.end(), age.begin(), age.end());
  add_failed_tests(result, explain_one, lines);
  if (!result.failure) return lines;
  const Failure& failure = *result.failure;
  if (!failure.case_id.empty()) {
    const std::string share =
        result.failed_cases > 0 ? fmt::format(" ({} of {} run did not pass)", result.failed_cases, result.cases) : "";
    lines.push_back(fmt::format("case       {}{}", failure.case_id, share));
    lines.push_back("inputs     " + join(failure.inputs));
  }
  if (const auto& mismatch = failure.mismatch) {
    lines.push_back("worst      " + describe(*mismatch));
    lines.push_back(fmt::format("tolerance  atol {:.3g} + rtol {:.3g} * |expected|", mismatch->atol, mismatch->rtol));
    if (!mismatch->allowance.empty()) lines.push_back("allowance  " + mismatch->allowance);
    if (!mismatch->histogram.empty()) lines.push_back("errors     " + describe_errors(*mismatch));
    if (!mismatch->pattern.empty()) lines.push_back("pattern    " + mismatch->pattern);
  }
  if (!failure.condition.empty()) lines.push_back("fails      " + failure.condition);
  if (!failure.smallest_case.empty() && failure.smallest_case != failure.case_id)
    lines.push_back("smallest   " + failure.smallest_case);
  add_trace(failure.trace, kTraceLines, lines);
  return lines;
}

}  // namespace

std::string title_of(const CellReport& cell) {
  return fmt::format("{} {} {}", cell.op, name_of(cell.dtype), cell.arch);
}

std::string title_of(const Cells& cells) {
  Strings ops;
  Strings dtypes;
  Strings archs;
  Strings titles;
  for (const CellReport* cell : cells) {
    append_unique(ops, cell->op);
    append_unique(dtypes, name_of(cell->dtype));
    append_unique(archs, cell->arch);
    titles.push_back(title_of(*cell));
  }
  const bool is_product = ops.size() * dtypes.size() * archs.size() == cells.size();
  const std::string title =
      is_product ? join({join(ops, ","), join(dtypes, ","), join(archs, ",")}, " ") : join(titles, "; ");
  return title.size() <= 200 ? title : fmt::format("{} and {} more", titles.front(), cells.size() - 1);
}

std::string tally(const std::vector<CellReport>& cells) {
  std::map<CellStatus, int> counts;
  for (const CellReport& cell : cells) ++counts[cell.result.status];
  Strings parts;
  for (const auto& [status, count] : counts) parts.push_back(fmt::format("{} {}", count, name_of(status)));
  return join(parts);
}

std::string describe(const RedSince& since) {
  return fmt::format("red on {} since {}{} (run {}){}", since.branch, short_commit(since.commit),
                     since.last_passed ? "" : " or earlier", since.run,
                     since.last_passed ? "; it last passed at " + short_commit(*since.last_passed) : "");
}

Strings explain_age(const RunReport& run, const CellReport& cell) {
  Strings lines;
  // The result itself tells of a failure that the base shares.
  if (cell.age && !cell.result.fails_at_base) lines.push_back("age        " + word_age(run, cell));
  if (cell.since) lines.push_back("history    " + describe(*cell.since));
  return lines;
}

Strings explain_result(const CellResult& result, const Strings& age) {
  return explain_with(result, age, explain_fault);
}

Strings explain_cell(const RunReport& run, const CellReport& cell) {
  return explain_with(cell.result, explain_age(run, cell), [&](const TestResult& test) {
    Strings lines = explain_test(test);
    lines.push_back("$ " + command_to_run_alone(run, cell, test));
    return lines;
  });
}

bool is_red(const TestResult& test) {
  return has_failed(test) || test.status == TestStatus::quarantined;
}

std::string headline_of(const TestResult& test) {
  return test.message.substr(0, test.message.find('\n'));
}

std::string name_age(const TestResult& test) {
  if (!test.is_new || !is_red(test)) return {};
  return *test.is_new ? "new" : "old";
}

std::string describe(const TestQuarantine& quarantine) {
  const std::string day = quarantine.expires_at.substr(0, quarantine.expires_at.find('T'));
  return fmt::format("quarantined by {} until {}: {}", quarantine.owner, day, quarantine.reason);
}

std::vector<const TestResult*> failed_tests_of(const CellResult& result) {
  std::vector<const TestResult*> failed;
  for (const TestResult& test : result.tests) {
    if (has_failed(test)) failed.push_back(&test);
  }
  std::ranges::stable_partition(failed, [](const TestResult* test) { return test->is_new.value_or(true); });
  return failed;
}

Strings explain_test(const TestResult& test) {
  Strings lines = explain_fault(test);
  const Strings printed = split(test.output, '\n');
  if (!printed.empty())
    lines.emplace_back(std::ssize(printed) > kOutputLinesOfTests ? "it printed, at last:" : "it printed:");
  for (auto line = printed.end() - std::min(std::ssize(printed), kOutputLinesOfTests); line != printed.end(); ++line)
    lines.push_back("| " + abridged(*line, kLongestOutputLine));
  return lines;
}

std::vector<TestInCells> find_quarantined_tests(const RunReport& run) {
  std::map<std::tuple<bool, std::string, std::string, TestStatus>, TestInCells> groups;
  for (const CellReport& cell : run.cells) {
    for (const TestResult& test : cell.result.tests) {
      if (!test.quarantine) continue;
      TestInCells& group = groups[{!is_red(test), cell.op, test.name, test.status}];
      if (group.test == nullptr) group.test = &test;
      group.cells.push_back(&cell);
    }
  }
  std::vector<TestInCells> found;
  found.reserve(groups.size());
  for (auto& [key, group] : groups) found.push_back(std::move(group));
  return found;
}

std::string name_outcome(const BenchmarkResult& benchmark) {
  const BaseState state = benchmark.base_state.value_or(BaseState::compared);
  if (state != BaseState::compared) return name_of(state);
  if (benchmark.verdict) return name_of(*benchmark.verdict);
  return benchmark.head ? "timed" : "untimed";
}

std::string short_commit(const std::string& commit) {
  return commit.substr(0, 12);
}

std::string command_to_reproduce(const RunReport& run, const CellReport& cell) {
  const fs::path config = run.source.folder + run.config;
  const bool is_found = config.filename() == "fleet.toml" || config.filename() == "gpuemu.toml";
  const std::string place = is_found ? config.parent_path() : config;
  const Failure failure = cell.result.failure.value_or(Failure{});
  Strings words =
      failure.smallest_case.empty() ? Strings{"fleetctl", "run"} : Strings{"fleetctl", "repro", failure.smallest_case};
  const std::size_t place_at = words.size();
  if (!place.empty()) words.push_back((place.starts_with('-') ? "./" : "") + place);
  words.insert(words.end(), run.source.arguments.begin(), run.source.arguments.end());
  words.insert(words.end(), {"--op=" + cell.op, "--dtype=" + name_of(cell.dtype), "--arch=" + cell.arch});
  for (const auto& assignment : run.overrides) words.push_back("--set=" + assignment);
  if (cell.result.regressed && run.base)
    words.push_back(run.base->baseline.empty() ? "--base=" + run.base->commit : "--baseline=" + run.base->baseline);
  if (cell.result.regressed && run.min_effect) words.push_back(fmt::format("--min-effect={}", *run.min_effect));
  // Only a suite's command is told of it.
  if (!cell.result.tests.empty() && run.event != RunEvent::manual) words.push_back("--event=" + name_of(run.event));
  for (std::string& word : words) word = quote_for_shell(word);
  // So that it works in the project's own folder too.
  if (!run.source.folder.empty()) words.at(place_at).insert(0, R"sh("$(git rev-parse --show-toplevel)"/)sh");
  for (const auto& key : run.withheld_overrides) {
    // The shell refuses to run this until its user has given the value.
    const std::string name = key.substr(key.rfind('.') + 1);
    words.push_back(
        fmt::format(R"({}"${{{}:?}}")", quote_for_shell("--set=" + key + "="), is_identifier(name) ? name : "VALUE"));
  }
  return join(words, " ");
}

std::string command_to_run_alone(const RunReport& run, const CellReport& cell, const TestResult& test) {
  // What cannot be collected has no tests to choose from.
  const bool is_test = test.phase != TestPhase::collection;
  return command_to_reproduce(run, cell) + (is_test ? " " + quote_for_shell("--test=" + test.name) : "");
}

}  // namespace fleet
