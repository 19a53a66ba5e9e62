#include "agent/stages/suite/harness.hpp"

#include <unordered_map>

#include "shared/base/names.hpp"
#include "shared/judge/likeness.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLinesInGist = 3;

/// The statement that pytest marks as the one which failed, or else the last that was printed.
std::string find_statement(const std::string& trace) {
  const Strings lines = split(trim(trace), '\n');
  const auto marked = std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with("> "); });
  if (marked != lines.end()) return std::string(trim(marked->substr(1, marked->find('#') - 1)));
  return lines.empty() ? "" : lines.back();
}

/// The values in pytest's "+ where" lines, and further down, vary with random inputs.
Gist gist_of_test(const TestResult& test) {
  if (test.kind == FindingKind::timeout) return {};
  const Strings lines = split(test.message, '\n');
  std::string rest = find_statement(test.trace);
  for (std::size_t i = 1; i < std::min(lines.size(), kLinesInGist) && !trim(lines[i]).starts_with('+'); ++i)
    rest += '\n' + lines[i];
  return gist_of(lines.empty() ? "" : lines.front(), rest);
}

}  // namespace

CellResult trouble_of(const BuiltSuite& built, const CommandEnd& end, const std::string& subject) {
  TestResult output{.status = TestStatus::failed, .trace = end.output.text()};
  built.tidy(output);
  return {.status = end.has_timed_out ? CellStatus::timed_out : CellStatus::failed,
          .reason = subject + ' ' + built.describe(end),
          .failure = Failure{.trace = output.trace, .location = output.location}};
}

std::string describe(TestPhase phase) {
  constexpr std::array kWords{"", "it cannot be collected: ", "in its setup: ", "in its teardown: "};
  return kWords.at(static_cast<std::size_t>(phase));
}

FindingKind kind_of(const CommandEnd& end) {
  if (end.has_timed_out) return FindingKind::timeout;
  return end.signal() != 0 ? FindingKind::crash : FindingKind::exception;
}

void fill_in(std::vector<TestResult>& listed, std::vector<TestResult> results) {
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < listed.size(); ++i) places.emplace(listed[i].name, i);
  for (TestResult& result : results) {
    const auto [place, is_new] = places.emplace(result.name, listed.size());
    TestResult& known = is_new ? listed.emplace_back() : listed[place->second];
    if (has_failed(known)) continue;
    if (!known.file.empty()) result.file = std::move(known.file);
    if (!result.location) result.location = std::move(known.location);
    known = std::move(result);
  }
}

Findings findings_of(const std::vector<TestResult>& tests) {
  Findings findings;
  for (const TestResult& test : tests) {
    if (has_failed(test))
      findings.push_back(
          {.kind = test.kind, .output = test.name, .cause = name_of(test.phase), .gist = gist_of_test(test)});
  }
  return findings;
}

void Witness::start(std::string name, TestPhase phase) {
  phase_ = phase;
  running_ = std::move(name);
  start_ = Clock::now();
  output_ = {};
}

void Witness::add(TestResult test) {
  running_.reset();
  if (has_failed(test) && built_.on_failure) built_.on_failure(test);
  tests_.push_back(std::move(test));
}

std::vector<TestResult> Witness::take_tests(const std::string& fate, TestStatus status, FindingKind kind) {
  if (running_)
    add({*running_, status, describe(phase_) + fate, heard(), since(start_).count(), std::nullopt, phase_, kind});
  return std::exchange(tests_, {});
}

Sitting Witness::finish(const BuiltSuite& built, const CommandEnd& end, const std::string& subject) {
  Sitting sitting;
  if (!running_ && (end.has_timed_out || (end.status && !end.ok())))
    sitting.trouble = trouble_of(built, end, "outside any test, " + subject);
  sitting.tests = take_tests((end.has_timed_out ? "it " : "its process ") + built.describe(end),
                             end.has_timed_out ? TestStatus::timed_out : TestStatus::failed, kind_of(end));
  return sitting;
}

}  // namespace fleet
