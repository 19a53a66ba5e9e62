#include "shared/config/suites.hpp"

#include "shared/config/benchmark.hpp"
#include "shared/config/values.hpp"

namespace fleet {
namespace {

constexpr int kMostRetries = 10;

/// Flags can be added to a list of words, but not to a line for the shell.
Strings as_suite_command(const Node& node) {
  const Strings command = as_command(node);
  const bool is_plain = node.kind == Node::Kind::string &&
                        node.text.find_first_of("|&;<>()$`\\\"'*?[#~\n\t") == std::string::npos &&
                        split(node.text, ' ').front().find('=') == std::string::npos;
  return is_plain && !contains({"exit", "cd", "exec", ".", ":"}, split(node.text, ' ').front()) ? split(node.text, ' ')
                                                                                                : command;
}

/// It may stand behind a launcher, as in "uv run pytest".
TestRunner recognise_runner(const Strings& command) {
  if (fs::path(command.front()).filename() == "ctest") return TestRunner::ctest;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const bool is_program = i == 0 || command[i - 1] == "-m" || command[i - 1] == "run";
    if (is_program && contains({"pytest", "pytest-3", "py.test"}, fs::path(command[i]).filename().string()))
      return TestRunner::pytest;
  }
  return TestRunner::command;
}

Strings as_globs(const Node& list) {
  return as_set(list, [](const Node& item) {
    std::string glob = as_relative_path(item, as_string(item));
    if (glob.starts_with("..")) item.fail("'" + glob + "' lies outside the config's folder");
    return glob;
  });
}

}  // namespace

Strings suite_keys() {
  return split(
      "command runner build variables build_timeout test_timeout retries parts results artifacts timings "
      "timing_command min_effect",
      ' ');
}

void read_suite_keys(const Table& table, OpSpec& spec) {
  SuiteSpec& suite = spec.suite.emplace();
  suite.command = as_suite_command(table.require("command"));
  table.read("results", suite.results, as_globs);
  // A file of results is of all the tests, so what writes one runs whole.
  if (suite.results.empty()) suite.runner = recognise_runner(suite.command);
  table.read("runner", suite.runner, [](const Node& name) { return as_enum<TestRunner>(name, "runner"); });
  if (suite.runner != TestRunner::command && !suite.results.empty())
    table.require("results").fail("'results' is for a plain command; the runner tells its own");
  const bool takes_flags = suite.runner == TestRunner::ctest || suite.runner == TestRunner::gtest;
  if (takes_flags && table.require("command").kind == Node::Kind::string && suite.command.front() == "/bin/sh")
    table.require("command").fail("this runner is given flags, so write 'command' as a list of words");

  table.read("build", suite.build, as_command);
  table.read("variables", suite.variables, as_variables);
  table.read("build_timeout", suite.build_timeout, as_seconds);
  table.read("test_timeout", suite.test_timeout, as_seconds);
  table.read("retries", suite.retries,
             [](const Node& count) { return static_cast<int>(as_integer(count, 0, kMostRetries)); });
  table.read("parts", suite.most_parts, as_positive_count);
  table.read("artifacts", suite.artifacts, as_globs);

  table.read("timings", suite.timings, as_globs);
  suite.timing_command = suite.command;
  table.read("timing_command", suite.timing_command, as_command);
  table.read("min_effect", spec.benchmark.min_effect, [](const Node& node) {
    const double fraction = as_number(node);
    located(node, [&] { require_min_effect("'min_effect'", fraction); });
    return fraction;
  });
  for (const char* key : {"timing_command", "min_effect"}) {
    if (const Node* node = table.find(key); node != nullptr && suite.timings.empty())
      node->fail("'" + node->key + "' needs 'timings', the files that hold the times");
  }
}

}  // namespace fleet
