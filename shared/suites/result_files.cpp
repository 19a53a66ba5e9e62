#include "shared/suites/result_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "shared/timing_files/formats.hpp"

namespace fleet {
namespace {

constexpr int kMostNesting = 64;

std::string attribute_of(pugi::xml_node node, const char* name) {
  return node.attribute(name).value();
}

/// Some write "1,234.5", and some "0,5".
double as_duration(std::string text) {
  if (text.find('.') != std::string::npos) std::erase(text, ',');
  std::ranges::replace(text, ',', '.');
  return parse_number(text).value_or(0);
}

void explain_by(pugi::xml_node cause, TestResult& test) {
  test.trace = cause.text().get();
  test.message = trim(attribute_of(cause, "message").empty() ? test.trace : attribute_of(cause, "message"));
}

pugi::xml_node find_child(pugi::xml_node node, const Strings& names) {
  return node.find_child([&](pugi::xml_node child) { return contains(names, child.name()); });
}

TestResult read_test_case(pugi::xml_node node, const std::string& suites) {
  const std::string name = attribute_of(node, "name");
  const std::string group = node.attribute("classname").empty() ? suites : attribute_of(node, "classname");
  TestResult test{.name = group.empty() || group == name ? name : group + '.' + name,
                  .status = TestStatus::passed,
                  .seconds = as_duration(attribute_of(node, "time"))};
  if (!attribute_of(node, "file").empty())
    test.location = {attribute_of(node, "file"), node.attribute("line").as_int(1)};
  const std::string status = lower(attribute_of(node, "status"));
  if (const auto cause = find_child(node, {"failure", "error"}); !cause.empty() || status.starts_with("fail")) {
    explain_by(cause, test);
    test.status = test.message == "Timeout" ? TestStatus::timed_out : TestStatus::failed;
    test.output = std::string(node.child("system-out").text().get()) + node.child("system-err").text().get();
    if (test.trace.empty()) test.trace = test.output;
  } else if (const auto skip = node.child("skipped"); !skip.empty()) {
    explain_by(skip, test);
    test.status = attribute_of(skip, "type") == "pytest.xfail" ? TestStatus::xfailed : TestStatus::skipped;
    if (test.message == "collection skipped") {
      test.phase = TestPhase::collection;
      test.message = test.trace;
    }
    // CTest files a test whose program or fixture is missing as a skip.
    if (status == "notrun" && node.attribute("result").empty() && !test.message.starts_with("SKIP_"))
      test.status = TestStatus::failed;
    const Strings printed = split(trim(node.child("system-out").text().get()), '\n');
    if (test.message.starts_with("SKIP_") && !printed.empty()) test.message = printed.back();
  } else if (contains({"notrun", "disabled", "skipped"}, status) || attribute_of(node, "result") == "skipped") {
    std::tie(test.status, test.message) = std::pair(TestStatus::skipped, "it is disabled");
  } else if (const auto earlier = find_child(node, {"flakyFailure", "flakyError"}); !earlier.empty()) {
    explain_by(earlier, test);
    test.status = TestStatus::flaky;
  }
  return test;
}

void read_test_suite(pugi::xml_node node, const std::string& outer, int depth, std::vector<TestResult>& tests) {
  if (depth > kMostNesting) throw InputError("its suites are nested too deeply");
  const std::string own = std::string_view(node.name()) == "testsuite" ? attribute_of(node, "name") : "";
  const std::string path = outer.empty() || own.empty() ? outer + own : outer + '.' + own;
  const auto first = std::ssize(tests);
  for (const pugi::xml_node child : node.children()) {
    if (std::string_view(child.name()) == "testcase") tests.push_back(read_test_case(child, path));
    if (std::string_view(child.name()).starts_with("testsuite")) read_test_suite(child, path, depth + 1, tests);
  }
  const pugi::xml_node cause = find_child(node, {"failure", "error"});
  const bool admits_failure = node.attribute("failures").as_int() > 0 || node.attribute("errors").as_int() > 0;
  if ((cause.empty() && !admits_failure) || std::any_of(tests.begin() + first, tests.end(), has_failed)) return;
  tests.push_back(
      {path.empty() ? "the suite" : path, TestStatus::failed, "the suite counts a failure that none of its tests has"});
  if (!cause.empty()) explain_by(cause, tests.back());
}

std::vector<TestResult> read_junit(std::string text) {
  pugi::xml_document document;
  std::erase(text, '\0');  // Tools copy a test's output as it is.
  const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size());
  if (!parsed)
    throw InputError(fmt::format("it is cut short, or is no XML: {} at byte {}", parsed.description(), parsed.offset));
  std::vector<TestResult> tests;
  for (const pugi::xml_node root : document.children()) {
    if (!contains({"testsuites", "testsuite"}, root.name()))
      throw InputError(fmt::format("it is no JUnit file: it holds <{}>", abridged(root.name(), 100)));
    read_test_suite(root, "", 0, tests);
  }
  return tests;
}

std::vector<TestResult> read_gpucheck_report(const std::string& text) {
  const std::map<std::string, TestStatus> statuses{{"passed", TestStatus::passed},   {"failed", TestStatus::failed},
                                                   {"error", TestStatus::failed},    {"skipped", TestStatus::skipped},
                                                   {"xfailed", TestStatus::xfailed}, {"xpassed", TestStatus::passed}};
  const Json report = parse_lenient_json(text);
  std::vector<TestResult> tests;
  for (const Json& entry : list_in(report, "test_results")) {
    const std::string status = lower(member_or<std::string>(entry, "status", ""));
    if (!statuses.contains(status))
      throw InputError(fmt::format("a test has the unknown status '{}'", abridged(status, 100)));
    tests.push_back({.name = member_or<std::string>(entry, "name", ""),
                     .status = statuses.at(status),
                     .message = member_or<std::string>(entry, "message", ""),
                     .seconds = member_or(entry, "duration", 0.0)});
  }
  return tests;
}

}  // namespace

std::vector<TestResult> read_test_results(std::string_view bytes) {
  std::string text = decode_text_file(bytes);
  if (trim(text).empty()) throw InputError("it is empty");
  return trim(text).starts_with('{') ? read_gpucheck_report(text) : read_junit(std::move(text));
}

}  // namespace fleet
