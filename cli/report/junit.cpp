#include "cli/report/junit.hpp"

#include <fmt/core.h>

#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "cli/report/summary.hpp"
#include "shared/plan/verdict.hpp"

namespace fleet {
namespace {

/// XML 1.0 has no way to write most control characters, U+FFFE or U+FFFF.
std::string xml_text(std::string_view text) {
  std::string safe = printable(text);
  for (const char* banned : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (auto at = safe.find(banned); at != std::string::npos; at = safe.find(banned, at)) safe[at + 2] = '\xBD';
  }
  return safe;
}

pugi::xml_node add_counted(pugi::xml_node parent, const char* tag, const std::string& name) {
  pugi::xml_node node = parent.append_child(tag);
  node.append_attribute("name") = xml_text(name).c_str();
  for (const char* counter : {"tests", "failures", "errors", "skipped"}) node.append_attribute(counter) = 0;
  return node;
}

void count(pugi::xml_node suite, const char* counter) {
  for (const pugi::xml_node node : {suite, suite.parent()})
    node.attribute(counter) = node.attribute(counter).as_int() + 1;
}

std::string name_cell(const CellReport& cell) {
  return fmt::format("{}[{}-{}]", cell.op, name_of(cell.dtype), cell.arch);
}

void add_test(pugi::xml_node suite, const std::string& name, const CellResult& result, bool blocks,
              const Strings& age = {}) {
  pugi::xml_node test = suite.append_child("testcase");
  test.append_attribute("classname") = suite.attribute("name").value();
  test.append_attribute("name") = xml_text(name).c_str();
  test.append_attribute("time") = fmt::format("{:.3f}", result.seconds).c_str();
  count(suite, "tests");
  if (!is_pass(result.status)) {
    using Names = std::pair<const char*, const char*>;
    const Names blocking = is_failure(result.status) ? Names{"failure", "failures"} : Names{"error", "errors"};
    const auto [tag, counter] = blocks ? blocking : Names{"skipped", "skipped"};
    pugi::xml_node outcome = test.append_child(tag);
    outcome.append_attribute("message") =
        xml_text(fmt::format("{}: {}", name_of(result.status), result.reason)).c_str();
    if (blocks) outcome.append_attribute("type") = name_of(result.status).c_str();
    outcome.text() = xml_text(join(explain_result(result, age), "\n")).c_str();
    count(suite, counter);
  }
  if (!result.notes.empty()) test.append_child("system-out").text() = xml_text(join(result.notes, "\n")).c_str();
}

void add_properties(pugi::xml_node node, const RunReport& run, const CellReport& cell, const TestResult& test) {
  std::map<std::string, std::string> properties;
  if (is_red(test)) properties["reproduce"] = command_to_run_alone(run, cell, test);
  if (const std::string age = name_age(test); !age.empty()) properties["age"] = age;
  if (is_red(test) && cell.since) properties["suite_history"] = describe(*cell.since);
  if (const auto& quarantine = test.quarantine) {
    properties.insert({{"quarantine_owner", quarantine->owner},
                       {"quarantine_reason", quarantine->reason},
                       {"quarantine_expires_at", quarantine->expires_at}});
  }
  if (properties.empty()) return;
  pugi::xml_node list = node.append_child("properties");
  for (const auto& [name, value] : properties) {
    pugi::xml_node property = list.append_child("property");
    property.append_attribute("name") = name.c_str();
    property.append_attribute("value") = xml_text(value).c_str();
  }
}

/// For a test that neither passed nor failed. A flaky one is marked as Maven's Surefire marks it.
void add_other_outcome(pugi::xml_node node, const TestResult& test) {
  const bool is_flaky = test.status == TestStatus::flaky;
  std::string message = test.status == TestStatus::skipped ? test.message : name_of(test.status) + ": " + test.message;
  pugi::xml_node outcome = node.append_child(is_flaky ? "flakyFailure" : "skipped");
  if (test.status == TestStatus::quarantined && test.quarantine) {
    message = describe(*test.quarantine);
    outcome.text() = xml_text(test.message + '\n' + test.trace).c_str();
  }
  outcome.append_attribute("message") = xml_text(message).c_str();
  if (!is_flaky) count(node.parent(), "skipped");
}

/// A suite's own test.
void add_own_test(pugi::xml_node suite, const RunReport& run, const CellReport& cell, const TestResult& test) {
  CellResult result{.status = CellStatus::passed, .reason = test.message, .seconds = test.seconds};
  if (is_failure(test.status))
    result.status = test.status == TestStatus::failed ? CellStatus::failed : CellStatus::timed_out;
  if (!test.trace.empty()) result.failure = {.trace = test.trace};
  add_test(suite, test.name, result, blocks(cell));
  pugi::xml_node node = suite.last_child();
  node.attribute("classname") = xml_text(name_cell(cell)).c_str();
  if (test.location) {
    node.append_attribute("file") = xml_text(test.location->path).c_str();
    node.append_attribute("line") = test.location->line;
  }
  if (test.status != TestStatus::passed && !is_failure(test.status)) add_other_outcome(node, test);
  add_properties(node, run, cell, test);
  if (!test.output.empty()) node.append_child("system-out").text() = xml_text(test.output).c_str();
}

}  // namespace

std::string format_junit(const RunReport& run) {
  pugi::xml_document document;
  pugi::xml_node root = add_counted(document.root(), "testsuites", run.project);
  root.append_attribute("time") = fmt::format("{:.3f}", run.seconds).c_str();
  std::map<std::string, pugi::xml_node> suites;
  for (const CellReport& cell : run.cells) {
    if (!suites.contains(cell.op)) suites[cell.op] = add_counted(root, "testsuite", cell.op);
    const CellResult& result = cell.result;
    for (const TestResult& test : result.tests) add_own_test(suites[cell.op], run, cell, test);
    const bool is_told_by_tests = !result.tests.empty() && (is_pass(result.status) || result.failed_cases > 0);
    if (!is_told_by_tests) add_test(suites[cell.op], name_cell(cell), result, blocks(cell), explain_age(run, cell));
  }
  if (run.status != RunStatus::passed && root.attribute("failures").as_int() + root.attribute("errors").as_int() == 0) {
    add_test(add_counted(root, "testsuite", "gpufleet"), "verdict", {CellStatus::error, run.reason}, true);
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace fleet
